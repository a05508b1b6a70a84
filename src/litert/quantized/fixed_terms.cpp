#include "litert/quantized/fixed_terms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;

double fraction(double value, int bits = 31) { return std::round(std::ldexp(value, bits)); }

// The high word of the product.
Term multiply(Term x, TermOrNumber y) { return rescale(x, y, 0); }

// For an x that is not negative.
Term shift_left_saturating(Term x, int bits) { return select(x < (1 << (31 - bits)), x * (1 << bits), INT32_MAX); }

// 1 / (1 + x) for x in [0, 1), from (1 + x) / 2, by three steps of Newton's method. All have 31 fractional bits.
Term invert(Term half_denominator) {
  constexpr int kBits = 29;  // The estimate has two integer bits.
  Term estimate = multiply(half_denominator, fraction(-32.0 / 17, kBits)) + fraction(48.0 / 17, kBits);
  for (int step = 0; step < 3; ++step)
    estimate = estimate + multiply(estimate, fraction(1, kBits) - multiply(half_denominator, estimate)) * 4;
  return shift_left_saturating(estimate, 1);
}

// (x + y) / 2 for numbers that are not negative, rounded up.
Term half_sum(Term x, int64_t y) { return ((x.to(kI64) + (y + 1)) >> 1).to(kI32); }

template <typename Field>
Term per_channel(Term x, ElementType type, std::span<const double> factors, const Field& field) {
  std::vector<int64_t> values;
  for (const double factor : factors) values.push_back(field(factor));
  return integer_constant(*x.builder, type, values.size() == 1 ? Shape{} : Shape{std::ssize(values)}, values);
}

// x / 2^(bits + 1) with ties upward. No sum here can overflow.
Term shift_and_halve(Term x, Term bits) { return ((x >> bits) + 1) >> 1; }

// Saturates far beyond any output's range, but leaves room to add a zero point.
Term narrow(Term x) { return clamp(x, -0x1p30, 0x1p30).to(kI32); }

Term rescale_by_short_mantissa(Term x, std::span<const double> factors) {
  using fixed_point::to_multiplier;
  const Term mantissas =
      per_channel(x, kI64, factors, [](double factor) { return fixed_point::short_mantissa(to_multiplier(factor)); });
  const Term shifts = per_channel(x, kI64, factors, [](double factor) { return 14 - to_multiplier(factor).shift; });
  return narrow(shift_and_halve(x.to(kI64) * mantissas, shifts));
}

// The factor takes two limbs. Its last bit is set, so that a tie stays one where the double lies just below the ratio.
Term rescale_by_double(Term x, std::span<const double> factors) {
  constexpr int kLimb = 27;
  const auto exponent = [](double factor) {
    if (!(factor >= 0)) reject("its scales give the factor {}, which is out of range", factor);
    return factor == 0 ? 0 : std::ilogb(factor) + 1;
  };
  const auto mantissa = [&](double factor) {
    return std::llround(std::ldexp(factor, 2 * kLimb - exponent(factor))) + 1;
  };
  const Term high = per_channel(x, kI64, factors, [&](double factor) { return mantissa(factor) >> kLimb; });
  const Term low = per_channel(x, kI64, factors, [&](double factor) { return mantissa(factor) % (1 << kLimb); });
  const Term shifts = per_channel(x, kI64, factors, [&](double factor) { return kLimb - 1 - exponent(factor); });
  const Term size = min(x.to(kI64).apply(Function::kAbs), 0x1p35);
  const Term result = min(shift_and_halve(size * high + ((size * low) >> kLimb), shifts), 0x1p30).to(kI32);
  return select(x < 0, result.apply(Function::kNeg), result);
}

// Quantization-aware training leaves scales like 1e-33 on tensors that were always zero. The factors that come of them
// would overflow, so the values are first clamped to a range that still saturates every output.
constexpr double kMinDegenerateFactor = 0x1p14;
constexpr int64_t kMinDegenerateShift = 15;

int64_t largest_safe_value(const fixed_point::Multiplier& factor) {
  return factor.shift < kMinDegenerateShift ? INT32_MAX : int64_t{1} << std::max<int64_t>(30 - factor.shift, 0);
}

bool is_degenerate(double factor) { return std::abs(factor) >= kMinDegenerateFactor; }

Term rescale_rounding_twice(Term x, std::span<const double> factors) {
  using fixed_point::to_multiplier;
  if (std::ranges::any_of(factors, is_degenerate)) {
    const Term limits =
        per_channel(x, x.type(), factors, [](double factor) { return largest_safe_value(to_multiplier(factor)); });
    x = clamp(x, limits.apply(Function::kNeg), limits).to(kI32);
  }
  const Term mantissas = per_channel(x, kI32, factors, [](double factor) { return to_multiplier(factor).mantissa; });
  return rescale(x, mantissas,
                 per_channel(x, kI32, factors, [](double factor) { return to_multiplier(factor).shift; }));
}

}  // namespace

Term rescale(Term x, std::span<const double> factors, Rounding rounding) {
  if (rounding == Rounding::kTwice) return rescale_rounding_twice(x, factors);
  std::vector<double> ordinary(factors.begin(), factors.end());
  std::ranges::replace_if(ordinary, is_degenerate, 1);
  const Term result =
      rounding == Rounding::kOnce ? rescale_by_double(x, ordinary) : rescale_by_short_mantissa(x, ordinary);
  if (std::ranges::none_of(factors, is_degenerate)) return result;
  const Term saturates = per_channel(x, ElementType::kBool, factors, is_degenerate);
  return select(saturates, rescale_rounding_twice(x, factors), result);
}

Term rescale(Term x, double factor, Rounding rounding) { return rescale(x, std::span(&factor, 1), rounding); }

Term rescale(Term x, const fixed_point::Multiplier& multiplier) {
  return rescale(x, multiplier.mantissa, multiplier.shift);
}

Term rescale_saturating(Term x, const fixed_point::Multiplier& multiplier) {
  const int64_t limit = largest_safe_value(multiplier);
  return rescale(limit < INT32_MAX ? clamp(x, -limit, limit) : x, multiplier);
}

Term rescale(Term x, TermOrNumber mantissa, TermOrNumber shift) {
  return x.with(
      x.builder->emit(op::Elementwise{Function::kRescale}, {x.id, mantissa.beside(x).id, shift.beside(x).id}));
}

Term shift_rounding(Term x, int64_t bits) {
  return bits == 0 ? x : (x + (x >> 31) + (int64_t{1} << (bits - 1))) >> bits;
}

Term divide_rounding(Term x, TermOrNumber divisor) {
  const Term by = divisor.beside(x);
  const Term half = by / 2;
  return (x + x.apply(Function::kSign) * half) / by;
}

Term floor_log2(Term x) {
  // The float may have been rounded up to the next power.
  const Term exponent = (x.to(ElementType::kF32).bits_as(kI32) >> 23) - 127;
  return exponent - equal(x >> exponent, 0).to(kI32);
}

Term shift_left(Term x, Term bits) { return x * (x.scalar(0x1p30) >> (30 - bits)); }

Term reciprocal(Term x, Term log) { return invert(shift_left(x, 30 - log)); }

InverseRoot inverse_square_root(Term x) {
  constexpr int kBits = 28;
  // Pairs of bits bring x between 2^27 and 2^29.
  const Term pairs = ((30 - floor_log2(max(x, 2))) >> 1) - 1;
  const Term half = shift_rounding(select(pairs < 0, x >> 2, shift_left(x, max(pairs, 0) * 2)) >> 1, 1);
  Term estimate = x.scalar(fraction(1, kBits));
  for (int step = 0; step < 5; ++step) {
    const Term cube = shift_left_saturating(multiply(multiply(estimate, estimate), estimate), 6);
    estimate = (multiply(estimate, fraction(1.5, kBits)) - multiply(half, cube)) * 8;
  }
  const Term shift = pairs - 11;
  const Term mantissa = shift_left(multiply(estimate, fraction(std::sqrt(0.5))), max(shift, 0));
  return {select(x > 1, mantissa, INT32_MAX), select(x > 1, min(shift, 0), 0)};
}

// x is split into a power of two, in quarter steps, and a rest near 2^(-1/4), whose logarithm is a ratio of cubics.
Term logarithm(Term x) {
  constexpr int kSumBits = 25;
  const double root = std::sqrt(std::numbers::sqrt2);
  const double half_root = fraction(std::sqrt(0.5));
  const Term log = floor_log2(x);
  const Term lesser_log = floor_log2(multiply(x, half_root));
  const Term first_rest = shift_left_saturating(multiply(shift_left(x, 30 - log), half_root), 1);
  const Term rest = min(first_rest, select(lesser_log < log, x.scalar(INT32_MAX), shift_left(x, 30 - log)));
  const Term quarters = max(log * 4 - 75, lesser_log * 4 - 73);

  const auto centre = static_cast<int64_t>(fraction(1 / root));
  const Term offset = (rest - centre) * 2;
  const Term square = multiply(offset, offset);
  const Term numerator = multiply(offset, rest) + multiply(multiply(offset, square), fraction(11.0 / 240 * root));
  const Term factor = offset + fraction(2 / root - root) + multiply(square, fraction(root / 20));
  const Term excess = multiply(half_sum(rest, centre), factor) + multiply(offset, fraction(root / 4));
  const Term ratio = multiply(shift_rounding(numerator, 31 - kSumBits), invert(half_sum(excess, INT32_MAX)));
  return (multiply(quarters * (1 << (kSumBits - 2)), fraction(std::numbers::ln2)) + ratio) * 2;
}

}  // namespace litefuse::lowering

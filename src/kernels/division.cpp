#include "kernels/division.h"

#include <limits>

namespace litefuse::kernels {
namespace {

using enum ElementType;
using ir::Op;

constexpr int kFractionBits = 23;
constexpr int kBias = 127;
constexpr int kSpecialExponent = 255;  // Of infinities and NaN.
// No estimate of a quotient below 2^26 is further off, with a division that is good to 4 ulp.
constexpr int kMaxEstimateError = 48;

Value number(int64_t value) { return Value::integer(value); }
Value shift_left(const Value& x, const Value& bits) { return apply(Op::kShiftLeft, {x, bits}); }
Value shift_right(const Value& x, const Value& bits) { return apply(Op::kShiftRight, {x, bits}); }
Value low_bits(const Value& x, int count) { return x - shift_left(shift_right(x, number(count)), number(count)); }
Value modulo(const Value& x, const Value& y) { return apply(Op::kIndexMod, {x, y}); }
Value power_of_two(const Value& exponent) {
  return bitcast(shift_left(exponent + number(kBias), number(kFractionBits)), kF32);
}
Value negate_if(const Value& condition, const Value& x) { return select(condition, apply(Op::kNeg, {x}), x); }

// A finite float's magnitude is significand * 2^(exponent - 150).
struct Parts {
  explicit Parts(const Value& x)
      : bits(bitcast(x, kI32)),
        magnitude(low_bits(bits, 31)),
        exponent(max(shift_right(magnitude, number(kFractionBits)), number(1))),
        significand(magnitude - shift_left(exponent - number(1), number(kFractionBits))) {}

  Value is_finite() const { return exponent < number(kSpecialExponent); }
  Value is_normal() const { return number((1 << kFractionBits) - 1) < magnitude && is_finite(); }
  Value is_nonzero() const { return number(0) < magnitude; }
  Value divisor() const { return max(significand, number(1)); }
  Value differs_in_sign(const Parts& other) const { return apply(Op::kXor, {bits, other.bits}) < number(0); }

  Value bits;
  Value magnitude;
  Value exponent;
  Value significand;
};

struct Division {
  Value quotient;
  Value remainder;
};

// Divides a * b by a divisor below 2^24, for a quotient below 2^26. Floats estimate the quotient. The error of that
// estimate is small, so arithmetic that wraps at 32 bits finds it exactly.
Division divide_product(const Value& a, const Value& b, const Value& divisor) {
  const Value estimate = cast(cast(a, kF32) * cast(b, kF32) * apply(Op::kFastReciprocal, {cast(divisor, kF32)}), kI32);
  const Value below = estimate - number(kMaxEstimateError);
  const Value rest = a * b - below * divisor;
  return {below + apply(Op::kIndexDiv, {rest, divisor}), modulo(rest, divisor)};
}

Value divide_significands(const Value& x, const Value& y) {
  constexpr int kQuotientBits = 25;
  const Parts a(x);
  const Parts b(y);
  const Value normal = a.is_normal() && b.is_normal();
  const Division division =
      divide_product(a.significand, number(1 << kQuotientBits), max(b.significand, number(1 << kFractionBits)));
  // A sticky bit for the remainder makes the conversion round as the true quotient would.
  const Value rounded = bitcast(cast(division.quotient * number(2) + min(division.remainder, number(1)), kF32), kI32);
  const Value exponent =
      shift_right(rounded, number(kFractionBits)) + a.exponent - b.exponent - number(kQuotientBits + 1);
  const Value size = bitcast(shift_left(exponent, number(kFractionBits)) + low_bits(rounded, kFractionBits), kF32);
  return select(normal && number(0) < exponent && exponent < number(kSpecialExponent),
                negate_if(a.differs_in_sign(b), size), x / y);
}

Value floor_divide_significands(const Value& x, const Value& y, const Value& quotient) {
  const Parts a(x);
  const Parts b(y);
  const Value shift = a.exponent - b.exponent;
  const Value is_small = a.magnitude < b.magnitude;
  const Value scale = shift_left(number(1), min(max(shift, number(0)), number(30)));
  const Value applies = a.is_finite() && b.is_finite() && a.is_nonzero() && b.is_nonzero() && shift < number(31) &&
                        cast(a.significand, kF32) * cast(scale, kF32) < cast(b.significand, kF32) * 0x1p25F;
  const Division division =
      divide_product(select(applies, a.significand, number(1)), select(applies, scale, number(1)), b.divisor());
  const Value truncated = select(is_small, number(0), division.quotient);
  const Value is_inexact = select(is_small, number(1), min(division.remainder, number(1)));
  const Value floor = select(a.differs_in_sign(b), apply(Op::kNeg, {truncated + is_inexact}), truncated);
  return select(applies, cast(floor, kF32), apply(Op::kFloor, {quotient}));
}

}  // namespace

Value divide(const Value& x, const Value& y, const Arithmetic& arithmetic) {
  return arithmetic.rounded_division ? x / y : divide_significands(x, y);
}

Value floor_divide(const Value& x, const Value& y, const Arithmetic& arithmetic) {
  const Value quotient = divide(x, y, arithmetic);
  if (!arithmetic.rounded_division || !arithmetic.fused_multiply_add) return floor_divide_significands(x, y, quotient);
  // The quotient may have been rounded up to an integer, which the exact remainder shows.
  const Value truncated = apply(Op::kFloor, {quotient});
  const Value remainder = fma(apply(Op::kNeg, {truncated}), y, x);
  return select(negate_if(y < 0.0F, remainder) < 0.0F, truncated - 1.0F, truncated);
}

// x's significand times 2^shift, modulo y's. The power comes by squaring, as the shift may be up to 254.
Value floor_mod(const Value& x, const Value& y) {
  constexpr int kSquarings = 4;
  const Parts a(x);
  const Parts b(y);
  const Value divisor = b.divisor();
  const Value shift = max(a.exponent - b.exponent, number(0));
  Value power = modulo(shift_left(number(1), shift_right(shift, number(kSquarings))), divisor);
  for (int bit = kSquarings - 1; bit >= 0; --bit) {
    power = divide_product(power, shift_left(power, low_bits(shift_right(shift, number(bit)), 1)), divisor).remainder;
  }
  const Value significand = divide_product(a.significand, power, divisor).remainder;
  const Value size = cast(significand, kF32) * 0x1p-23F * power_of_two(b.exponent - number(kBias));
  const Value is_small = a.magnitude < b.magnitude;
  const Value rest = select(is_small, x, negate_if(a.bits < number(0), size));
  const Value wraps = a.differs_in_sign(b) && number(0) < select(is_small, a.magnitude, significand);
  const Value is_defined =
      a.is_finite() && b.is_nonzero() && b.magnitude < number((kSpecialExponent << kFractionBits) + 1);
  return select(is_defined, select(wraps, rest + y, rest), std::numeric_limits<float>::quiet_NaN());
}

}  // namespace litefuse::kernels

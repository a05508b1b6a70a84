#include "tensor/fixed_point.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace litefuse::fixed_point {
namespace {

// Numbers in [-1, 1) with 15 or 31 fractional bits.
template <int kBits>
struct Fraction {
  static constexpr int64_t kOne = int64_t{1} << kBits;

  static int64_t of(double value) { return shift_rounding(std::llround(value * 0x1p31), 31 - kBits); }
  static int64_t multiply(int64_t a, int64_t b) { return (a * b + kOne / 2) >> kBits; }
  static int64_t saturate(int64_t value) { return std::clamp(value, -kOne, kOne - 1); }

  // On [-1/4, 0): the Taylor series about -1/8, to the fourth power.
  static int64_t exp_near_zero(int64_t argument) {
    static const int64_t kThird = of(1.0 / 3);
    static const int64_t kCentre = of(std::exp(-0.125));
    const int64_t x = argument + kOne / 8;
    const int64_t square = multiply(x, x);
    const int64_t cubic_and_quartic = multiply(square, x) + shift_rounding(multiply(square, square), 2);
    const int64_t higher = shift_rounding(multiply(cubic_and_quartic, kThird) + square, 1);
    return saturate(kCentre + multiply(kCentre, x + higher));
  }

  static int64_t exp_of_negative(int64_t x, int integer_bits) {
    static const std::array kFactors = {of(std::exp(-0.25)), of(std::exp(-0.5)), of(std::exp(-1.0)), of(std::exp(-2.0)),
                                        of(std::exp(-4.0)),  of(std::exp(-8.0)), of(std::exp(-16.0))};
    const int64_t quarter = kOne >> (integer_bits + 2);
    if (x == 0) return kOne - 1;
    if (x < -128 * quarter) return 0;
    const int64_t small = (x & (quarter - 1)) - quarter;
    int64_t result = exp_near_zero(small * (int64_t{1} << integer_bits));
    // Each set bit of the remainder multiplies the result by a precomputed exponential.
    for (size_t bit = 0; bit < kFactors.size(); ++bit) {
      if (((small - x) & (quarter << bit)) != 0) result = multiply(result, kFactors.at(bit));
    }
    return result;
  }

  // 2 / (1 + x) with two integer bits, by three steps of Newton's method.
  static int64_t twice_the_reciprocal(int64_t x) {
    static const int64_t kStart = of(48.0 / 17 / 4);
    static const int64_t kSlope = of(-32.0 / 17 / 4);
    const int64_t half_denominator = (x + kOne) / 2;
    int64_t estimate = kStart + multiply(half_denominator, kSlope);
    for (int step = 0; step < 3; ++step)
      estimate += 4 * multiply(estimate, kOne / 4 - multiply(half_denominator, estimate));
    return estimate;
  }
};

using Short = Fraction<15>;
using Long = Fraction<31>;

}  // namespace

Multiplier to_multiplier(double factor) {
  if (std::isnan(factor)) reject("its scales give a factor that is not a number");
  if (std::abs(factor) >= 0x1p30) factor = std::copysign(0x1p29, factor);
  int exponent = 0;
  Multiplier result{Long::of(std::frexp(factor, &exponent)), exponent};
  if (result.mantissa == Long::kOne) result = {Long::kOne / 2, exponent + 1};
  return result.shift < -31 ? Multiplier{} : result;
}

int64_t short_mantissa(const Multiplier& multiplier) {
  return Short::saturate((multiplier.mantissa + (1 << 15)) >> 16);
}

int64_t rescale(int64_t value, const Multiplier& multiplier) {
  const int64_t shift = std::clamp<int64_t>(multiplier.shift, -62, 31);
  const auto shifted = static_cast<int32_t>(value * (int64_t{1} << std::max<int64_t>(shift, 0)));
  return shift_rounding(Long::multiply(shifted, multiplier.mantissa), std::max<int64_t>(-shift, 0));
}

int64_t shift_rounding(int64_t value, int64_t bits) {
  if (bits == 0) return value;
  return (value + (int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits;
}

int64_t exp_of_negative(int64_t x) { return Long::exp_of_negative(x, 5); }

int64_t logistic(int64_t x, int integer_bits) {
  if (x == 0) return Short::kOne / 2;
  const int64_t upper =
      Short::saturate(2 * Short::twice_the_reciprocal(Short::exp_of_negative(-std::abs(x), integer_bits)));
  return x > 0 ? upper : Short::kOne - 1 - upper;
}

int64_t hyperbolic_tangent(int64_t x, int integer_bits) {
  if (x == 0) return 0;
  const int64_t decay = Short::exp_of_negative(-std::abs(x), integer_bits + 1);
  const int64_t size = Short::saturate(4 * Short::twice_the_reciprocal(decay) - Short::kOne);
  return x < 0 ? -size : size;
}

}  // namespace litefuse::fixed_point

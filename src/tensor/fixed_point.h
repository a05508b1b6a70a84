#pragma once

#include <cstdint>

// The integer arithmetic of LiteRT's quantized reference kernels, on the host.
namespace litefuse::fixed_point {

// A real factor of mantissa * 2^(shift - 31).
struct Multiplier {
  int64_t mantissa = 0;
  int64_t shift = 0;
};

// A magnitude of 2^30 or more, which saturates any result, counts as 2^29. Throws an InputError for a NaN.
Multiplier to_multiplier(double factor);

// The mantissa with 15 fractional bits.
int64_t short_mantissa(const Multiplier& multiplier);

// Rounds twice: to the upper half of the product, ties upward, and after the shift, ties away from zero.
int64_t rescale(int64_t value, const Multiplier& multiplier);

// Divides by 2^bits, with ties away from zero.
int64_t shift_rounding(int64_t value, int64_t bits);

// e^x for x <= 0, from Q5.26 to Q0.31.
int64_t exp_of_negative(int64_t x);

// An LSTM's activations. The argument has 16 bits, with 0 to 6 integer bits, and the result is Q0.15.
int64_t logistic(int64_t x, int integer_bits);
int64_t hyperbolic_tangent(int64_t x, int integer_bits);

}  // namespace litefuse::fixed_point

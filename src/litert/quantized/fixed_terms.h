#pragma once

#include <span>

#include "graph/build/term.h"
#include "tensor/fixed_point.h"

// The integer arithmetic of LiteRT's quantized reference kernels, as graph ops. Terms are int32 by default.
namespace litefuse::lowering {

// LiteRT's kernels apply a real factor to an integer in one of three ways.
enum class Rounding : uint8_t {
  kTwice,          // As fixed_point::rescale.
  kShortMantissa,  // The mantissa is cut to 15 bits, and the product is rounded once, ties upward.
  kOnce,           // The product with a double is rounded, ties away from zero.
};

// One factor, or one for each entry of the last axis. Except with kTwice, `x` may be int64.
Term rescale(Term x, std::span<const double> factors, Rounding rounding);
Term rescale(Term x, double factor, Rounding rounding = Rounding::kTwice);
Term rescale(Term x, const fixed_point::Multiplier& multiplier);
Term rescale(Term x, TermOrNumber mantissa, TermOrNumber shift);
// Those two wrap around, whereas this, like the forms with real factors, saturates under a huge multiplier.
Term rescale_saturating(Term x, const fixed_point::Multiplier& multiplier);

// Divides by 2^bits, with ties away from zero.
Term shift_rounding(Term x, int64_t bits);
// Divides by positive integers of the same type, with ties away from zero.
Term divide_rounding(Term x, TermOrNumber divisor);

// The position of the highest set bit of a positive number.
Term floor_log2(Term x);
// By 0 to 30 bits.
Term shift_left(Term x, Term bits);

// 2^log / x with 31 fractional bits, for a positive x and its floor_log2.
Term reciprocal(Term x, Term log);

// 1 / sqrt(x), as the arguments of `rescale`. Zero counts as one.
struct InverseRoot {
  Term mantissa;
  Term shift;
};
InverseRoot inverse_square_root(Term x);

// ln(x) with 26 fractional bits, for an x >= 1 with 19.
Term logarithm(Term x);

}  // namespace litefuse::lowering

#pragma once

#include <optional>
#include <vector>

#include "graph/build/term.h"

// Exact integer convolutions and matmuls on the float kernels: K is split so that no partial sum reaches 2^24.
namespace litefuse::lowering {

// Integers of 8 or 16 bits, which stand for themselves less a zero point.
struct Integers {
  Term stored;
  int64_t zero_point = 0;
};

// One byte of each integer, as floats of magnitude 255 at most. The integer is the sum of `values * unit` over limbs.
struct Limb {
  Term values;
  int64_t unit = 1;
  int64_t largest = 0;        // Of the values' magnitudes.
  std::optional<Term> codes;  // The same values as integers, if the zero point is 0.
};

// One limb for each byte.
std::vector<Limb> limbs_of(const Integers& integers);

// `contraction` is a convolution, or a matmul with `transpose_b`. The result is int32 or int64, as `sum_type` says.
Term integer_matmul(const op::Attributes& contraction, const Integers& input, const std::vector<Limb>& weights,
                    ElementType sum_type);

}  // namespace litefuse::lowering

#pragma once

#include <vector>

#include "graph/build/term.h"

// Exact sums of products of integers, on the float kernels.
namespace litefuse::lowering {

// Integers of 8 or 16 bits, which stand for themselves less a zero point.
struct Integers {
  Term stored;
  int64_t zero_point = 0;
};

// Floats of size 255 at most, and what each of their units is worth.
struct PackedAxis {
  Term values;
  int64_t unit = 1;
  int64_t largest = 0;  // Of the values' sizes.
};

// One digit for each byte.
std::vector<PackedAxis> digits_of(const Integers& integers);

// `product` is a convolution, or a matrix product with `transpose_b`. The result is int32 or int64, as `sum_type` says.
Term integer_matmul(const op::Attributes& product, const Integers& input, const std::vector<PackedAxis>& weights,
                    ElementType sum_type);

}  // namespace litefuse::lowering

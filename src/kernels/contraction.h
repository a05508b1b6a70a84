#pragma once

#include "kernels/access/source.h"
#include "kernels/accumulation.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

// Where the two factors of one term are. The left one may lie outside its tensor, and is then zero.
struct Factors {
  Coords left;
  Coords right;
  Value counts = Value::boolean(true);
};

// A sum of products, as coordinates alone: threads and matrix units both work from this.
struct Contraction {
  Shape window;
  int64_t depth = 1;
  std::function<Factors(const Coords& output, const Coords& tap, const Index& depth)> factors;
};

// Filters are [output channels, window..., input channels / groups].
Contraction convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t groups);
Contraction transposed_convolution(const Shape& filter, const std::vector<WindowAxis>& window);
Contraction matmul(const Shape& left, const Shape& right, bool transpose_right);

Accumulation sum_of_products(const Contraction& contraction, const Source& left, const Source& right);

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"
#include "kernels/accumulation.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

// The coordinates of one term's two factors. The left one may lie outside its tensor, and is then zero.
struct Factors {
  Coords left;
  Coords right;
  Value counts = Value::boolean(true);
};

// A convolution or matmul as an implicit GEMM, in coordinates alone. SIMT and tensor core stages both work from it.
struct Contraction {
  Shape window;
  int64_t k_extent = 1;
  std::function<Factors(const Coords& output, const Coords& tap, const Index& k)> factors;
};

// For convolution.h, depthwise.h and matmul.h on plain threads.
Accumulation sum_of_products(const Contraction& contraction, const Source& left, const Source& right);

}  // namespace litefuse::kernels

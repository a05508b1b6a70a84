#pragma once

#include "kernels/contraction.h"

// The matmul of tiles that are fused with other ops, and GEMV. A large one that stands alone uses the GEMM main loop.
namespace litefuse::kernels {

// Batch axes broadcast.
Contraction matmul(const Shape& left, const Shape& right, bool transpose_right);

}  // namespace litefuse::kernels

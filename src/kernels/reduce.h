#pragma once

#include <vector>

#include "kernels/accumulation.h"

// Reductions: the sums, means and extremes of softmax, norms and global pools.
namespace litefuse::kernels {

// Over whole axes, which keep an extent of 1.
Accumulation reduce_axes(const Source& input, Reduction reduction, const std::vector<int64_t>& axes, ElementType type);

}  // namespace litefuse::kernels

#pragma once

#include <vector>

#include "graph/graph.h"

namespace litefuse {

// For each tensor: whether its floats are known to be integers that fp16 holds exactly. Quantized layers multiply such
// values, and their sums are exact in float, so they can run on the float kernels and on tensor cores.
// A constant is examined only if it is the other operand of such a tensor.
std::vector<bool> find_small_integers(const Graph& graph);

}  // namespace litefuse

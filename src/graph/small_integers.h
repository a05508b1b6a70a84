#pragma once

#include <cmath>
#include <vector>

#include "graph/graph.h"

namespace litefuse {

// The range of a float tensor that holds only integers. For any other tensor, both bounds are NaN.
struct IntegerBounds {
  float lowest = NAN;
  float highest = NAN;

  bool is_known() const { return lowest <= highest; }
  bool lie_within(float low, float high) const { return lowest >= low && highest <= high; }
};

// For each tensor. A constant is examined only if it is the other operand of a tensor of integers.
std::vector<IntegerBounds> find_integer_bounds(const Graph& graph);

// For each tensor: whether its floats are known to be integers that fp16 holds exactly. Quantized layers multiply such
// values, and their sums are exact in float, so they can run on the float kernels and on tensor cores.
std::vector<bool> find_small_integers(const Graph& graph);

}  // namespace litefuse

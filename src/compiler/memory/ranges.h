#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace litefuse::compiler {

// How much of a float a tensor needs.
enum class Range : uint8_t {
  kHalf,
  kPrecise,  // Kept as a float, but it may be rounded to half on its way into a matrix unit.
  kLarge,    // It may pass 65,504.
};

// For each tensor. In the half modes, sums, squares, statistics, the inside of a softmax and all that is compared or
// becomes an integer stay in float. Otherwise only small whole numbers are halves, which hold them exactly.
std::vector<Range> find_ranges(const Graph& graph, bool half_mode);

}  // namespace litefuse::compiler

#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "graph/graph.h"

namespace litefuse::padding {

// The masks, gathers and run-time constants that some shape of a range has needed. Each is kept for all later shapes,
// for which it may do nothing, so that they come to one graph.
using Measures = std::set<std::array<int64_t, 4>>;

struct PaddedGraph {
  // It has the inputs and outputs of the largest graph. The exact graph's lie densely at their start, and what follows
  // them may be anything. Then come more inputs, for the parameters.
  Graph graph;
  std::vector<Bytes> parameters;  // All that the graph knows of the exact shapes.
};

}  // namespace litefuse::padding

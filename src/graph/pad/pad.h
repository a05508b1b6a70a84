#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "graph/graph.h"

// One program for many shapes. A model is lowered twice: for the shapes at hand, and for the largest of their range.
// The two graphs are walked side by side, which proves, op by op and for these very shapes, that the larger computes
// the smaller within its tensors once some masks and gathers are added. Nothing is assumed about how shapes, constants
// and attributes follow from a length: whatever differs is read from a buffer, or the graph is refused.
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

// Both graphs should be lowered with GraphBuilder::keeps_structure. Throws an InputError that names the op from which
// padding cannot be kept.
PaddedGraph pad_graph(const Graph& exact, const Graph& largest, Measures& measures);

}  // namespace litefuse::padding

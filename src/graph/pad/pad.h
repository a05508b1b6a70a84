#pragma once

#include "graph/pad/padded_graph.h"

// One program for many shapes. A model is lowered twice: for the shapes at hand, and for the largest of their range.
// The two graphs are walked side by side, which proves, op by op and for these very shapes, that the larger computes
// the smaller within its tensors once some masks and gathers are added. Nothing is assumed about how shapes, constants
// and attributes follow from a length: whatever differs is read from a buffer, or the graph is refused.
namespace litefuse::padding {

// Both graphs should be lowered with GraphBuilder::keeps_structure. Throws an InputError that names the op from which
// padding cannot be kept.
PaddedGraph pad_graph(const Graph& exact, const Graph& largest, Measures& measures);

}  // namespace litefuse::padding

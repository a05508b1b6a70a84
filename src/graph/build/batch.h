#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace litefuse {

// The shape of `batch` items: the batch replaces a leading 1, or else is a new leading axis.
Shape batched_shape(Shape item, int64_t batch);

// A graph that computes `batch` independent runs of `graph`, whose inputs and outputs have such shapes.
// Throws an InputError if a tensor would be too large.
Graph with_batch(const Graph& graph, int64_t batch);

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/build/builder.h"

namespace litefuse {

// The shape of `batch` items: the batch replaces a leading 1, or else is a new leading axis.
Shape batched_shape(Shape item, int64_t batch);

// A graph that computes `batch` independent runs of `graph`, whose inputs and outputs have such shapes.
// Throws an InputError if a tensor would be too large.
Graph with_batch(const Graph& graph, int64_t batch, bool keeps_structure = false);

struct BatchInput {
  TensorId id = -1;
  bool is_shared = false;  // It is the same for all items, and has the shape of one.
};

// Adds such runs to a graph that is being built, and gives the tensor that each of `graph`'s has become. It is shared
// if it depends only on shared inputs and constants.
std::vector<TensorId> emit_batch(GraphBuilder& builder, const Graph& graph, std::span<const BatchInput> inputs,
                                 int64_t batch);

}  // namespace litefuse

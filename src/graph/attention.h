#pragma once

#include <vector>

#include "graph/graph.h"

// The decompositions of the attention ops, for the reference and for cases that no fused kernel takes.
namespace litefuse {

// Each adds plain ops that compute the op from `inputs`, and gives their result.
TensorId decompose(Graph& graph, const op::Attention& attention, const std::vector<TensorId>& inputs,
                   const Origin& origin = {});
TensorId decompose(Graph& graph, const op::PartialAttention& partial, const std::vector<TensorId>& inputs,
                   const Origin& origin = {});

}  // namespace litefuse

#pragma once

#include <vector>

#include "compiler/schedule/role.h"
#include "graph/graph.h"

namespace litefuse::compiler {

// For each tensor that is computed from a transposed one: the axis along which that one's elements are neighbours in
// memory. It is -1 for all others, and where that is the last axis anyway.
std::vector<int> find_dense_axes(const Graph& graph, const std::vector<Role>& roles);

}  // namespace litefuse::compiler

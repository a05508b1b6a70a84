#pragma once

#include <string>

#include "graph/graph.h"

namespace litefuse {

// For people: one line for each input, constant, op and output. Ops that no output needs are left out, and tensors are
// numbered as they appear, so that a diff of two graphs shows only what differs.
std::string to_string(const Graph& graph);

// The op's name, and the attributes that the shapes and types of its tensors do not imply.
std::string to_string(const op::Attributes& attributes);

}  // namespace litefuse

#pragma once

#include <string>
#include <vector>

#include "host.h"
#include "litert/model/model.h"

namespace litefuse::delegate {

// One of the host's subgraphs, as lowering takes it. Tensors have the host's indices, and constants its memory.
struct HostGraph {
  model::Model model;
  std::vector<int> nodes;             // The host's index of each op.
  std::vector<std::string> problems;  // For each op: why the host must run it, or nothing.

  const model::Subgraph& subgraph() const { return model.subgraphs[0]; }
};

HostGraph read_graph(host::Context& context);

// Empty for a type that litefuse lacks.
std::optional<ElementType> element_type(const host::Tensor& tensor);
Shape shape_of(const host::Tensor& tensor);

// Throws a RunError that says "LiteRT could not `action`".
void check(host::Status status, const char* action);

}  // namespace litefuse::delegate

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host.h"
#include "litert/model/model.h"

namespace litefuse::delegate {

// One of the host's subgraphs, as lowering takes it. Tensors have the host's indices, and constants its memory.
struct HostGraph {
  model::Model model;                 // Its further subgraphs are the decompositions of composites.
  std::vector<int> nodes;             // The host's index of each op.
  std::vector<std::string> problems;  // For each op: why the host must run it, or nothing.

  const model::Subgraph& subgraph() const { return model.subgraphs[0]; }
};

HostGraph read_graph(host::Context& context);

// The partitions that the host would make of these nodes. They last until the next call.
std::span<const host::Partition> preview(host::Context& context, const std::vector<int>& nodes);
std::vector<int> outputs_of(host::Context& context, const std::vector<int>& all_nodes);

// Appends the decompositions of the caller's composites to `to`, and points the ops at those. The caller is not in
// `to`.
void copy_decompositions(const model::Model& from, model::Subgraph& caller, model::Model& to);

// Empty for a type that litefuse lacks.
std::optional<ElementType> element_type(const host::Tensor& tensor);
Shape shape_of(const host::Tensor& tensor);

// Throws a RunError that says "LiteRT could not `action`".
void check(host::Status status, const char* action);

}  // namespace litefuse::delegate

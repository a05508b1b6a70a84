#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/fusion/sequence.h"
#include "compiler/memory/layout.h"
#include "graph/graph.h"

namespace litefuse::compiler {

// The work of one kernel, as a graph of its own. Its inputs are read from global memory and its outputs are written
// there. Every op feeds the last output. Each use of a constant is a tensor of its own.
struct FusionGroup {
  Graph graph;
  std::vector<Range> ranges;               // For each tensor.
  std::vector<StorageLocation> locations;  // For each tensor. Roots are tensors of the whole model.
  bool stores_fp16 = false;
  bool computes_fp16 = false;

  TensorId result() const { return graph.outputs.back(); }
  // The value of a constant of one element. It goes into the code.
  std::optional<double> scalar(TensorId id) const;
  // Those with StorageLocation::is_shared, ascending. Each is a parameter of the kernel.
  std::vector<TensorId> shared_constants() const;
};

// The ops at positions [begin, end), if they can be one kernel.
std::optional<FusionGroup> extract_group(const Graph& graph, const Layout& layout, const Sequence& sequence, int begin,
                                         int end);

// The model's own ops that it computes, in ascending order.
std::vector<Origin> origins_of(const FusionGroup& group);

// Equal for groups that can share a kernel.
std::string signature(const FusionGroup& group);
// The signature without the values of scalars. Equal for groups that can share a schedule.
std::string structure(const FusionGroup& group);

// The arithmetic that the ops ask for, and the least traffic to global memory for their activations.
double count_flops(const FusionGroup& group);
double count_activation_bytes(const FusionGroup& group);

}  // namespace litefuse::compiler

#include "compiler/decode/expression_cost.h"

#include <algorithm>
#include <vector>

#include "compiler/fusion/op_kinds.h"
#include "kernels/elementwise.h"

namespace litefuse::compiler {

double instructions_per_element(const FusionGroup& group, TensorId id) {
  constexpr double kLoad = 1;
  constexpr double kOtherOp = 4;
  constexpr double kMaxTaps = 9;
  const Graph& graph = group.graph;
  std::vector<double> costs(graph.tensors.size(), kLoad);
  for (const Op& op : graph.ops) {
    if (is_anchor(op)) continue;
    const auto* elementwise = op.as<op::Elementwise>();
    const double reads = op.traits().on_images ? kMaxTaps : 1;
    double cost = elementwise != nullptr ? kernels::instruction_count(elementwise->function)
                  : is_view(op)          ? 0
                                         : kOtherOp;
    for (const TensorId input : op.inputs) {
      // Neighbours share what is broadcast along the last axis.
      const bool is_shared = graph.shape(input).back() == 1 && graph.shape(op.output).back() > 1;
      cost += reads * costs[input] / (is_shared && elementwise != nullptr ? 8 : 1);
    }
    costs[op.output] = cost;
  }
  return costs[id];
}

const Op* producer_in(const Graph& graph, TensorId id) {
  const auto found = std::ranges::find(graph.ops, id, &Op::output);
  return found == graph.ops.end() ? nullptr : &*found;
}

}  // namespace litefuse::compiler

// PyTorch joins a product's batch axes before it, and parts them again after it. No tile passes such a reshape, so it
// would keep attention from being one kernel.
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

}  // namespace

void unflatten_products(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const Op* product = keeps_matrices(graph, &op) && uses[op.inputs[0]] == 1 ? producer_of(op.inputs[0]) : nullptr;
    if (product == nullptr || product->as<op::MatMul>() == nullptr) return std::nullopt;
    std::vector<TensorId> operands;
    for (const TensorId id : product->inputs) {
      if (!keeps_matrices(graph, producer_of(id))) return std::nullopt;
      operands.push_back(producer_of(id)->inputs[0]);
      const bool is_joined_alike = batch_of(graph.shape(id)) == batch_of(graph.shape(product->output)) &&
                                   batch_of(graph.shape(operands.back())) == batch_of(graph.shape(op.output));
      if (!is_joined_alike) return std::nullopt;
    }
    return graph.add_op(product->attributes, operands, product->origin);
  });
}

}  // namespace litefuse::passes

// PyTorch flattens a matmul's batch axes before it and restores them after it. Tiles cannot cross such a reshape, so it
// would keep attention from fusing into one kernel.
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

bool applies_scalar(const Graph& graph, const Op* op) {
  return op != nullptr && op->as<op::Elementwise>() != nullptr && op->inputs.size() == 2 &&
         element_count(graph.shape(op->inputs[1])) == 1 && graph.shape(op->inputs[0]) == graph.shape(op->output);
}

std::optional<TensorId> multiply_in_batch(Graph& graph, const Op& matmul, const Shape& batch,
                                          const ProducerOf& producer_of) {
  std::vector<TensorId> operands;
  for (const TensorId id : matmul.inputs) {
    // A new reshape of a computed operand would block other fusions.
    const Op* view = producer_of(id);
    if (!is_reshape_or_transpose(view) || batch_of(graph.shape(id)) != batch_of(graph.shape(matmul.output)))
      return std::nullopt;
    Shape shape = batch;
    shape.insert(shape.end(), graph.shape(id).end() - 2, graph.shape(id).end());
    const bool was_joined = keeps_matrices(graph, view) && graph.shape(view->inputs[0]) == shape;
    operands.push_back(was_joined ? view->inputs[0] : graph.add_op(op::Reshape{shape}, {id}, matmul.origin));
  }
  return graph.add_op(matmul.attributes, operands, matmul.origin);
}

}  // namespace

void unflatten_matmuls(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (!keeps_matrices(graph, &op)) return std::nullopt;
    const auto only_for = [&](const Op& reader) {
      return uses[reader.inputs[0]] == 1 ? producer_of(reader.inputs[0]) : nullptr;
    };
    const Op* scaling = applies_scalar(graph, only_for(op)) ? only_for(op) : nullptr;
    const Op* matmul = only_for(scaling != nullptr ? *scaling : op);
    if (matmul == nullptr || matmul->as<op::MatMul>() == nullptr) return std::nullopt;
    const auto result = multiply_in_batch(graph, *matmul, batch_of(graph.shape(op.output)), producer_of);
    if (!result || scaling == nullptr) return result;
    if (graph.shape(scaling->inputs[1]).size() > graph.shape(op.output).size()) return std::nullopt;
    return graph.add_op(scaling->attributes, {*result, scaling->inputs[1]}, scaling->origin);
  });
}

}  // namespace litefuse::passes

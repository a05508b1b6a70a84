#include <utility>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {

void fold_transposes(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const auto* matmul = op.as<op::MatMul>();
    if (matmul == nullptr) return std::nullopt;
    const Op* producer = producer_of(op.inputs[1]);
    const bool is_reshaped = keeps_matrices(graph, producer);
    if (is_reshaped) producer = producer_of(producer->inputs[0]);
    if (producer == nullptr || producer->as<op::Transpose>() == nullptr) return std::nullopt;
    std::vector<int64_t> order = producer->as<op::Transpose>()->order;
    const size_t last = order.size() - 1;
    if (order[last - 1] != static_cast<int64_t>(last)) return std::nullopt;
    std::swap(order[last - 1], order[last]);
    TensorId right = graph.add_op(op::Transpose{order}, producer->inputs, producer->origin);
    if (is_reshaped) {
      Shape shape = graph.shape(op.inputs[1]);
      std::swap(shape.end()[-2], shape.back());
      right = graph.add_op(op::Reshape{shape}, {right}, producer_of(op.inputs[1])->origin);
    }
    return graph.add_op(op::MatMul{!matmul->transpose_b}, {op.inputs[0], right}, op.origin);
  });
}

}  // namespace litefuse::passes

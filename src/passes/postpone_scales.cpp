// PyTorch scales both queries and keys before their matmul. Left there, the scales would keep the two from being
// copied straight into shared memory.
#include <vector>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

constexpr float kMinScale = 1.0F / 64;  // Leaves the sums far from overflowing.

std::optional<float> scale_of(const Graph& graph, const Op& op) {
  if (!applies(&op, Function::kMul)) return std::nullopt;
  const Tensor& factor = graph.tensors[op.inputs[1]];
  const bool is_number = factor.constant && is_float(factor.type) && element_count(factor.shape) == 1;
  if (!is_number || graph.shape(op.inputs[0]) != graph.shape(op.output)) return std::nullopt;
  const float scale = factor.constant->as<float>()[0];
  return scale >= kMinScale && scale <= 1 ? std::optional(scale) : std::nullopt;
}

// Rebuilds `operand` without its scalar factor, if it has one, and returns the factor.
std::optional<float> take_scale(Graph& graph, TensorId& operand, const ProducerOf& producer_of,
                                const std::vector<int>& uses) {
  std::vector<const Op*> views;
  for (TensorId id = operand; uses[id] == 1 && producer_of(id) != nullptr; id = producer_of(id)->inputs[0]) {
    const Op& op = *producer_of(id);
    if (is_reshape_or_transpose(&op)) {
      views.push_back(&op);
      continue;
    }
    const std::optional<float> scale = scale_of(graph, op);
    if (!scale) break;
    operand = op.inputs[0];
    for (; !views.empty(); views.pop_back())
      operand = graph.add_op(views.back()->attributes, {operand}, views.back()->origin);
    return scale;
  }
  return std::nullopt;
}

}  // namespace

void postpone_scales(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (op.as<op::MatMul>() == nullptr || graph.is_constant(op.inputs[1])) return std::nullopt;
    std::vector<TensorId> operands = op.inputs;
    float scale = 1;
    for (TensorId& operand : operands) scale *= take_scale(graph, operand, producer_of, uses).value_or(1.0F);
    if (operands == op.inputs) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    return writer.apply(Function::kMul, {writer.add(op.attributes, operands), writer.number(scale)});
  });
}

}  // namespace litefuse::passes

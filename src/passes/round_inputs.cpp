#include <map>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// Below these, one more kernel costs more than the conversions that it saves.
constexpr int64_t kMinRereads = 1024;  // Rows or columns of the other operand.
constexpr int64_t kMinElements = int64_t{1} << 18;

// For each input: how many rows or columns of the result read each of its elements.
std::vector<int64_t> count_rereads(const Graph& graph, const Op& op) {
  const Shape& result = graph.shape(op.output);
  if (op.as<op::MatMul>() != nullptr) return {result.back(), result[result.size() - 2]};
  if (op.as<op::Attention>() != nullptr) return {0, result[result.size() - 2], result[result.size() - 2]};
  return {};
}

}  // namespace

void round_inputs(Graph& graph) {
  std::map<TensorId, TensorId> copies;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const OpWriter writer{&graph, op.origin};
    const std::vector<int64_t> rereads = count_rereads(graph, op);
    std::vector<TensorId> inputs = op.inputs;
    for (size_t i = 0; i < rereads.size(); ++i) {
      const TensorId id = inputs[i];
      if (rereads[i] < kMinRereads || element_count(graph.shape(id)) < kMinElements ||
          !is_view_of_an_input(graph, id, producer_of))
        continue;
      // Unlike a view, this is computed and stored, as fp16.
      if (!copies.contains(id)) copies[id] = writer.apply(Function::kMul, {id, writer.number(1)});
      inputs[i] = copies[id];
    }
    return inputs == op.inputs ? std::nullopt : std::optional(writer.add(op.attributes, inputs));
  });
}

}  // namespace litefuse::passes

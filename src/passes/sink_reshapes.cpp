#include <algorithm>
#include <map>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// The shape that an operand of an elementwise op takes if the op's result changes from the shape `from` to `to`.
std::optional<Shape> operand_shape(const Shape& operand, const Shape& from, const Shape& to) {
  if (operand == from) return to;
  const int64_t count = element_count(operand);
  const bool is_by_channel = count == operand.back() && from.back() == to.back();
  return count == 1 || is_by_channel ? std::optional(Shape{count}) : std::nullopt;
}

}  // namespace

void sink_reshapes(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  // Tensors that a matmul or convolution can compute as its epilogue.
  std::vector<bool> is_epilogue(graph.tensors.size());
  // Reshapes of such tensors, and what they are reshapes of.
  std::map<TensorId, TensorId> sources;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto is_in = [&](const std::vector<bool>& set, TensorId id) { return id < std::ssize(set) && set[id]; };
    const Shape shape = graph.shape(op.output);
    if (op.as<op::Reshape>() != nullptr && is_in(is_epilogue, op.inputs[0]) && uses[op.inputs[0]] == 1)
      sources[op.output] = op.inputs[0];
    is_epilogue[op.output] = op.traits().is_contraction;
    if (op.as<op::Elementwise>() == nullptr) return std::nullopt;
    const auto reshaped =
        std::ranges::find_if(op.inputs, [&](TensorId id) { return sources.contains(id) && graph.shape(id) == shape; });
    if (reshaped == op.inputs.end()) {
      is_epilogue[op.output] = std::ranges::any_of(
          op.inputs, [&](TensorId id) { return is_in(is_epilogue, id) && graph.shape(id) == shape; });
      return std::nullopt;
    }

    const Shape layer = graph.shape(sources.at(*reshaped));
    const auto can_move = [&](TensorId id) { return operand_shape(graph.shape(id), shape, layer).has_value(); };
    if (!std::ranges::all_of(op.inputs, can_move)) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    std::vector<TensorId> inputs;
    for (TensorId id : op.inputs) {
      const Shape wanted = *operand_shape(graph.shape(id), shape, layer);
      if (sources.contains(id)) id = sources.at(id);
      inputs.push_back(graph.shape(id) == wanted ? id
                       : graph.is_constant(id)   ? fold(graph, op::Reshape{wanted}, {id})
                                                 : writer.reshape(id, wanted));
    }
    const TensorId moved = writer.add(op.attributes, inputs);
    const TensorId result = writer.reshape(moved, shape);
    sources[result] = sources[op.output] = moved;
    return result;
  });
}

}  // namespace litefuse::passes

#include "litert/lower/lower.h"

#include <algorithm>

#include "base/error.h"
#include "graph/build/batch.h"
#include "graph/infer.h"

namespace litefuse {
namespace {

using lowering::Operand;
using lowering::Segment;

bool is_host_op(const model::Op& op) { return lowering::structure_of(op) == lowering::Structure::kHost; }

WholeGraph sort_out_kept(Segment segment, size_t output_count) {
  WholeGraph whole{.graph = std::move(segment.graph), .shapes = std::move(segment.shapes)};
  std::vector<TensorId> outputs;
  for (size_t i = 0; i < whole.graph.outputs.size(); ++i) {
    if (i >= output_count && i < segment.writes.size()) {
      const auto& [tensor, operand] = segment.writes[i];
      if (operand.constant) {
        whole.kept_constants.emplace(tensor, operand);
        continue;
      }
      whole.kept.push_back(tensor);
    }
    outputs.push_back(whole.graph.outputs[i]);
  }
  whole.graph.outputs = std::move(outputs);
  if (!whole.kept_constants.empty()) remove_unused(whole.graph);
  return whole;
}

}  // namespace

std::vector<Operand> input_operands(const model::Model& model, const LowerOptions& options) {
  const model::Subgraph& subgraph = model.subgraphs[options.subgraph];
  if (!options.input_shapes.empty() && options.input_shapes.size() != subgraph.inputs.size()) {
    reject("the model has {} inputs, but {} shapes are given", subgraph.inputs.size(), options.input_shapes.size());
  }
  std::vector<Operand> operands;
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    const model::Tensor& tensor = subgraph.tensors[subgraph.inputs[i]];
    const Shape& shape = options.input_shapes.empty() ? tensor.shape : options.input_shapes[i];
    try {
      check_stored_shape(shape);
    } catch (const InputError& error) {
      reject("input \"{}\": {}", tensor.name, error.what());
    }
    operands.push_back(lowering::unknown_operand(tensor.type.value_or(ElementType::kF32), shape));
  }
  return operands;
}

std::optional<WholeGraph> lower_whole(const lowering::Outline& outline, const LowerOptions& options) {
  if (options.batch < 1 || options.batch > kMaxExtent)
    reject("the batch is {} but must be from 1 to {}", options.batch, kMaxExtent);
  const model::Subgraph& subgraph = outline.model().subgraphs[options.subgraph];
  if (outline.uses_state(options.subgraph) || std::ranges::any_of(subgraph.ops, is_host_op)) return std::nullopt;

  std::map<int, Operand> inputs;
  for (Operand& operand : input_operands(outline.model(), options)) {
    if (operand.constant) return std::nullopt;  // It is empty, which a program's input cannot be.
    inputs.emplace(subgraph.inputs[inputs.size()], std::move(operand));
  }
  const auto find = [&](lowering::Key key) {
    const auto found = inputs.find(key);
    return found == inputs.end() ? nullptr : &found->second;
  };
  Segment segment =
      lowering::lower_segment(outline, {options.subgraph, 0, find, options.kept, false, options.keeps_structure});
  if (segment.end < subgraph.ops.size()) return std::nullopt;

  WholeGraph whole = sort_out_kept(std::move(segment), subgraph.outputs.size());
  const auto is_empty = [&](TensorId id) { return element_count(whole.graph.shape(id)) == 0; };
  if (std::ranges::any_of(whole.graph.outputs, is_empty)) return std::nullopt;
  if (options.batch > 1) whole.graph = with_batch(whole.graph, options.batch, options.keeps_structure);
  verify(whole.graph);
  return whole;
}

Graph lower(const model::Model& model, const LowerOptions& options) {
  check_supported(model, options.subgraph);
  std::optional<WholeGraph> whole = lower_whole(lowering::Outline(model), options);
  if (!whole) reject("the model has state, or steps on the host, so it is not one graph");
  return std::move(whole->graph);
}

}  // namespace litefuse

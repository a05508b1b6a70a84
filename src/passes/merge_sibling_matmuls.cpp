#include <map>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// Slices of the merged result must stay aligned for vector loads.
constexpr int64_t kColumnMultiple = 8;

// input * weights + bias, with constant weights of [N, K].
struct Layer {
  TensorId input = -1;
  TensorId weights = -1;
  TensorId bias = -1;
  TensorId output = -1;
};

std::optional<Layer> match_layer(const Graph& graph, const Op& add, const Op* matmul) {
  if (!applies(&add, Function::kAdd) || matmul == nullptr) return std::nullopt;
  if (matmul->as<op::MatMul>() == nullptr || !matmul->as<op::MatMul>()->transpose_b) return std::nullopt;
  const Layer layer{matmul->inputs[0], matmul->inputs[1], add.inputs[1], add.output};
  const Shape& weights = graph.shape(layer.weights);
  const bool fits = graph.is_constant(layer.weights) && graph.is_constant(layer.bias) && weights.size() == 2 &&
                    graph.shape(layer.bias) == Shape{weights[0]} && weights[0] % kColumnMultiple == 0;
  return fits ? std::optional(layer) : std::nullopt;
}

TensorId add_merged_layer(Graph& graph, const std::vector<Layer>& layers, const Origin& matmul, const Origin& add) {
  std::vector<TensorId> weights;
  std::vector<TensorId> biases;
  for (const Layer& layer : layers) {
    weights.push_back(layer.weights);
    biases.push_back(layer.bias);
  }
  const TensorId all = graph.add_op(op::MatMul{true}, {layers[0].input, fold(graph, op::Concat{0}, weights)}, matmul);
  return graph.add_op(op::Elementwise{Function::kAdd}, {all, fold(graph, op::Concat{0}, biases)}, add);
}

}  // namespace

void merge_sibling_matmuls(Graph& graph) {
  std::map<TensorId, std::vector<Layer>> siblings;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) {
    if (const auto layer = match_layer(graph, op, producer_of(op.inputs[0]))) siblings[layer->input].push_back(*layer);
    return std::nullopt;
  });
  // For each input: the merged result, and how many of its columns have been handed out.
  std::map<TensorId, std::pair<TensorId, int64_t>> merged;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const Op* matmul = producer_of(op.inputs[0]);
    const std::optional<Layer> layer = match_layer(graph, op, matmul);
    if (!layer || siblings[layer->input].size() < 2) return std::nullopt;
    auto& [all, taken] = merged[layer->input];
    if (taken == 0) all = add_merged_layer(graph, siblings[layer->input], matmul->origin, op.origin);
    const Shape shape = graph.shape(op.output);
    op::Slice slice{std::vector<int64_t>(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
    slice.start.back() = taken;
    taken += shape.back();
    return graph.add_op(slice, {all}, op.origin);
  });
}

}  // namespace litefuse::passes

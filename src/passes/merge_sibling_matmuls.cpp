#include <algorithm>
#include <map>
#include <set>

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
  std::optional<TensorId> bias;
};

// `last` is the matmul, or the addition of a bias to it.
std::optional<Layer> match_layer(const Graph& graph, const Op& last, const ProducerOf& producer_of) {
  const bool has_bias = applies(&last, Function::kAdd);
  const Op* matmul = has_bias ? producer_of(last.inputs[0]) : &last;
  if (matmul == nullptr || matmul->as<op::MatMul>() == nullptr || !matmul->as<op::MatMul>()->transpose_b)
    return std::nullopt;
  const Layer layer{matmul->inputs[0], matmul->inputs[1], has_bias ? std::optional(last.inputs[1]) : std::nullopt};
  const Shape& weights = graph.shape(layer.weights);
  const bool fits = graph.is_constant(layer.weights) && weights.size() == 2 && weights[0] % kColumnMultiple == 0 &&
                    (!layer.bias || (graph.is_constant(*layer.bias) && graph.shape(*layer.bias) == Shape{weights[0]}));
  return fits ? std::optional(layer) : std::nullopt;
}

TensorId add_merged_layer(Graph& graph, const std::vector<Layer>& layers, const Origin& origin) {
  const OpWriter writer{&graph, origin};
  std::vector<TensorId> weights;
  std::vector<float> biases;
  for (const Layer& layer : layers) {
    weights.push_back(layer.weights);
    const auto start = std::ssize(biases);
    biases.resize(start + graph.shape(layer.weights)[0]);
    if (layer.bias) std::ranges::copy(graph.tensors[*layer.bias].constant->as<float>(), biases.begin() + start);
  }
  const TensorId all = writer.add(op::MatMul{true}, {layers[0].input, fold(graph, op::Concat{0}, weights)});
  if (std::ranges::none_of(layers, [](const Layer& layer) { return layer.bias.has_value(); })) return all;
  const Shape shape = {std::ssize(biases)};
  return writer.apply(Function::kAdd,
                      {all, graph.add_constant(ElementType::kF32, shape, Bytes::of(std::move(biases)))});
}

}  // namespace

void merge_sibling_matmuls(Graph& graph) {
  // A matmul without a bias that an elementwise op reads keeps that op as its epilogue, as a gated activation does.
  std::set<TensorId> has_epilogue;
  for (const Op& op : graph.ops) {
    if (op.as<op::Elementwise>() != nullptr) has_epilogue.insert(op.inputs.begin(), op.inputs.end());
  }
  const std::vector<int> uses = count_uses(graph);
  const auto layer_ending_in = [&](const Op& op, const ProducerOf& producer_of) {
    const std::optional<Layer> layer = uses[op.output] > 0 ? match_layer(graph, op, producer_of) : std::nullopt;
    return layer && (layer->bias || !has_epilogue.contains(op.output)) ? layer : std::nullopt;
  };
  std::map<TensorId, std::vector<Layer>> siblings;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) {
    if (const auto layer = layer_ending_in(op, producer_of)) siblings[layer->input].push_back(*layer);
    return std::nullopt;
  });

  // For each input: the merged result, and how many of its columns have been handed out.
  std::map<TensorId, std::pair<TensorId, int64_t>> merged;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const std::optional<Layer> layer = layer_ending_in(op, producer_of);
    if (!layer || siblings[layer->input].size() < 2) return std::nullopt;
    auto& [all, taken] = merged[layer->input];
    if (taken == 0) all = add_merged_layer(graph, siblings[layer->input], op.origin);
    const Shape shape = graph.shape(op.output);
    op::Slice slice{std::vector<int64_t>(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
    slice.start.back() = taken;
    taken += shape.back();
    return graph.add_op(slice, {all}, op.origin);
  });
}

}  // namespace litefuse::passes

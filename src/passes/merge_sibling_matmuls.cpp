#include <algorithm>
#include <map>
#include <set>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// Slices of the merged result must stay aligned for vector loads.
constexpr int64_t kColumnMultiple = 8;

// input * weights + bias, with weights of [N, K] that are constant, or dequantized from constants.
struct Layer {
  TensorId input = -1;
  TensorId weights = -1;
  std::optional<TensorId> bias;
  std::optional<Op> dequantize;
};

// Layers can be merged if these are equal: their input, and the format of their weights.
using Family = std::vector<int64_t>;

Family family_of(const Graph& graph, const Layer& layer) {
  Family family = {layer.input};
  if (!layer.dequantize) return family;
  for (const TensorId id : layer.dequantize->inputs) family.push_back(graph.shape(id).back());
  return family;
}

// Nothing unless the codes and scales are constants with a row for each column of the result, so that they can be
// joined.
std::optional<Op> dequantize_by_rows(const Graph& graph, const Op* op) {
  if (op == nullptr || op->as<op::Dequantize>() == nullptr) return std::nullopt;
  const auto has_rows = [&](TensorId id) {
    return graph.is_constant(id) && graph.shape(id)[0] == graph.shape(op->output)[0];
  };
  return std::ranges::all_of(op->inputs, has_rows) ? std::optional(*op) : std::nullopt;
}

TensorId join_weights(const OpWriter& writer, const std::vector<Layer>& layers) {
  const std::optional<Op>& dequantize = layers[0].dequantize;
  std::vector<TensorId> joined;
  for (size_t i = 0; i < (dequantize ? dequantize->inputs.size() : 1); ++i) {
    std::vector<TensorId> parts;
    parts.reserve(layers.size());
    for (const Layer& layer : layers) parts.push_back(dequantize ? layer.dequantize->inputs[i] : layer.weights);
    joined.push_back(fold(*writer.graph, op::Concat{0}, parts));
  }
  return dequantize ? writer.add(dequantize->attributes, joined) : joined[0];
}

// `last` is the matmul, or the addition of a bias to it.
std::optional<Layer> match_layer(const Graph& graph, const Op& last, const ProducerOf& producer_of) {
  const bool has_bias = applies(&last, Function::kAdd);
  const Op* matmul = has_bias ? producer_of(last.inputs[0]) : &last;
  if (matmul == nullptr || matmul->as<op::MatMul>() == nullptr || !matmul->as<op::MatMul>()->transpose_b)
    return std::nullopt;
  const Layer layer{matmul->inputs[0], matmul->inputs[1], has_bias ? std::optional(last.inputs[1]) : std::nullopt,
                    dequantize_by_rows(graph, producer_of(matmul->inputs[1]))};
  const Shape& weights = graph.shape(layer.weights);
  const bool fits = (graph.is_constant(layer.weights) || layer.dequantize) && weights.size() == 2 &&
                    weights[0] % kColumnMultiple == 0 &&
                    (!layer.bias || (graph.is_constant(*layer.bias) && graph.shape(*layer.bias) == Shape{weights[0]}));
  return fits ? std::optional(layer) : std::nullopt;
}

TensorId add_merged_layer(Graph& graph, const std::vector<Layer>& layers, const Origin& origin) {
  const OpWriter writer{&graph, origin};
  std::vector<float> biases;
  for (const Layer& layer : layers) {
    const auto start = std::ssize(biases);
    biases.resize(start + graph.shape(layer.weights)[0]);
    if (layer.bias) std::ranges::copy(graph.tensors[*layer.bias].constant->as<float>(), biases.begin() + start);
  }
  const TensorId all = writer.add(op::MatMul{true}, {layers[0].input, join_weights(writer, layers)});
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
  std::map<Family, std::vector<Layer>> siblings;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) {
    if (const auto layer = layer_ending_in(op, producer_of)) siblings[family_of(graph, *layer)].push_back(*layer);
    return std::nullopt;
  });

  // For each family: the merged result, and how many of its columns have been handed out.
  std::map<Family, std::pair<TensorId, int64_t>> merged;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const std::optional<Layer> layer = layer_ending_in(op, producer_of);
    if (!layer || siblings[family_of(graph, *layer)].size() < 2) return std::nullopt;
    auto& [all, taken] = merged[family_of(graph, *layer)];
    if (taken == 0) all = add_merged_layer(graph, siblings[family_of(graph, *layer)], op.origin);
    const Shape shape = graph.shape(op.output);
    op::Slice slice{std::vector<int64_t>(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
    slice.start.back() = taken;
    taken += shape.back();
    return graph.add_op(slice, {all}, op.origin);
  });
}

}  // namespace litefuse::passes

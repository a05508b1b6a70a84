// Quantized layers are contractions of floats that hold small integers. For int8 tensor cores and dot products, a large
// one gets its input as uint8 and its weights as int8, both behind views that give the same floats as before.
#include <algorithm>
#include <cmath>
#include <map>

#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

using enum Function;
using enum ElementType;

constexpr int64_t kVectorBytes = 16;

// A layer that can take bytes.
struct Layer {
  TensorId input = -1;      // Before any views.
  std::vector<Op> views;    // From there to the layer.
  Bytes codes;              // The weights as int8.
  std::vector<float> sums;  // Of each output's weights.
};

bool is_slice_or_reshape(const Op* op) {
  return op != nullptr && (op->as<op::Slice>() != nullptr || op->as<op::Reshape>() != nullptr);
}

class ByteLayers {
 public:
  ByteLayers(Graph& graph, const Int8Limits& limits)
      : graph_(graph), limits_(limits), bounds_(find_integer_bounds(graph)) {}

  void run() {
    rewrite_ops(graph_, [&](const Op& op, const ProducerOf& producer_of) {
      if (std::optional<Layer> layer = match(op, producer_of)) {
        bytes_[layer->input] = -1;
        layers_[op.output] = std::move(*layer);
      }
      return std::nullopt;
    });
    if (layers_.empty()) return;
    rewrite_ops(graph_, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
      if (bytes_.contains(op.output)) return store_as_bytes(op);
      if (layers_.contains(op.output)) return multiply(op, layers_[op.output]);
      return std::nullopt;
    });
  }

 private:
  // What the bytes leave out of the tensor's values.
  float offset_of(TensorId id) const { return bounds_[id].lie_within(0, UINT8_MAX) ? 0 : bounds_[id].lowest; }

  bool is_large(const Op& op) const {
    const Shape& result = graph_.shape(op.output);
    const int64_t k = element_count(graph_.shape(op.inputs[1])) / result.back();
    return k >= limits_.min_k && result.back() >= limits_.min_columns &&
           static_cast<double>(element_count(result)) * static_cast<double>(k) >= limits_.min_multiplies;
  }

  // Weights that lowering kept packed, and perhaps cut along K, or else a constant.
  std::optional<Bytes> codes_of(TensorId weights, const ProducerOf& producer_of) const {
    if (!bounds_[weights].lie_within(INT8_MIN, INT8_MAX)) return std::nullopt;
    if (const std::optional<Bytes>& floats = graph_.tensors[weights].constant)
      return Bytes::of(std::vector<int8_t>(floats->as<float>().begin(), floats->as<float>().end()));
    const Op* op = producer_of(weights);
    const auto* dequantize = op == nullptr ? nullptr : op->as<op::Dequantize>();
    return dequantize != nullptr && dequantize->bits == 8 ? graph_.tensors[op->inputs[0]].constant : std::nullopt;
  }

  std::optional<Layer> match(const Op& op, const ProducerOf& producer_of) const {
    const auto* conv = op.as<op::Conv>();
    const auto* matmul = op.as<op::MatMul>();
    const bool is_dense = conv != nullptr
                              ? conv->groups == 1
                              : matmul != nullptr && matmul->transpose_b && graph_.shape(op.inputs[1]).size() == 2;
    if (!is_dense || graph_.shape(op.inputs[0]).back() % kVectorBytes != 0 || !is_large(op)) return std::nullopt;
    Layer layer{op.inputs[0]};
    for (; is_slice_or_reshape(producer_of(layer.input)); layer.input = producer_of(layer.input)->inputs[0])
      layer.views.insert(layer.views.begin(), *producer_of(layer.input));
    const IntegerBounds& range = bounds_[layer.input];
    if (!range.lie_within(-UINT8_MAX, UINT8_MAX) || range.highest - range.lowest > UINT8_MAX) return std::nullopt;
    // Padding is zero bytes.
    const auto is_padded = [](const WindowAxis& axis) { return axis.pad_before != 0 || axis.pad_after != 0; };
    if (conv != nullptr && offset_of(layer.input) != 0 && std::ranges::any_of(conv->window, is_padded))
      return std::nullopt;
    if (follows_depthwise(layer.input, producer_of)) return std::nullopt;
    const std::optional<Bytes> codes = codes_of(op.inputs[1], producer_of);
    if (!codes) return std::nullopt;
    layer.codes = *codes;
    return find_sums(layer, graph_.shape(op.output).back()) ? std::optional(std::move(layer)) : std::nullopt;
  }

  // Such a layer is faster in one kernel with the depthwise one.
  static bool follows_depthwise(TensorId id, const ProducerOf& producer_of) {
    const Op* op = producer_of(id);
    while (op != nullptr && op->as<op::Elementwise>() != nullptr) op = producer_of(op->inputs[0]);
    return op != nullptr && op->as<op::Conv>() != nullptr && op->as<op::Conv>()->groups > 1;
  }

  // Gives false unless floats hold every partial sum of the bytes' products, and the offset's share.
  static bool find_sums(Layer& layer, int64_t outputs) {
    const std::span<const int8_t> codes = layer.codes.as<int8_t>();
    const size_t k = codes.size() / outputs;
    for (size_t first = 0; first < codes.size(); first += k) {
      int64_t sum = 0;
      int64_t magnitude = 0;
      for (const int8_t code : codes.subspan(first, k)) {
        sum += code;
        magnitude += std::abs(code);
      }
      if ((magnitude + std::abs(sum)) / 2 * UINT8_MAX >= 1 << 24) return false;
      layer.sums.push_back(static_cast<float>(sum));
    }
    return true;
  }

  // Other readers get the bytes too, so that the producer has one output.
  TensorId store_as_bytes(const Op& op) {
    constexpr float kMagicNumber = 0x1.8p23F;  // Its sum with an integer has that in its low bits.
    const OpWriter writer{&graph_, op.origin};
    const float offset = offset_of(op.output);
    const TensorId shifted =
        writer.apply(kAdd, {writer.add(op.attributes, op.inputs), writer.number(kMagicNumber - offset)});
    const TensorId bytes =
        writer.add(op::Elementwise{kCast, kU8}, {writer.add(op::Elementwise{kBitcast, kI32}, {shifted})});
    const TensorId widened = writer.add(op::Widen{}, {bytes_[op.output] = bytes});
    return offset == 0 ? widened : writer.apply(kAdd, {widened, writer.number(offset)});
  }

  TensorId multiply(const Op& op, Layer& layer) {
    const OpWriter writer{&graph_, op.origin};
    TensorId bytes = bytes_[layer.input];
    for (const Op& view : layer.views) bytes = writer.add(view.attributes, {bytes});
    Shape words = graph_.shape(op.inputs[1]);
    words.back() /= 4;
    const TensorId weights = writer.add(op::Dequantize{8}, {graph_.add_constant(kI32, words, layer.codes)});
    const TensorId sums = writer.add(op.attributes, {writer.add(op::Widen{}, {bytes}), weights});
    const float offset = offset_of(layer.input);
    if (offset == 0) return sums;
    for (float& sum : layer.sums) sum *= offset;
    const Shape shape = {std::ssize(layer.sums)};
    return writer.apply(kAdd, {sums, graph_.add_constant(kF32, shape, Bytes::of(std::move(layer.sums)))});
  }

  Graph& graph_;
  const Int8Limits& limits_;
  std::vector<IntegerBounds> bounds_;
  std::map<TensorId, Layer> layers_;    // By their results.
  std::map<TensorId, TensorId> bytes_;  // For the layers' inputs.
};

}  // namespace

void multiply_bytes(Graph& graph, const Int8Limits& limits) { ByteLayers(graph, limits).run(); }

}  // namespace litefuse::passes

#include <algorithm>

#include "base/arithmetic.h"
#include "base/parallel.h"
#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "tensor/winograd.h"

namespace litefuse::passes {
namespace {

using winograd::kPoints;
using winograd::kTaps;

bool can_transform(const Graph& graph, const Op& op) {
  const auto* conv = op.as<op::Conv>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
  };
  return conv != nullptr && conv->groups == 1 && conv->window.size() == 2 &&
         std::ranges::all_of(conv->window, is_plain) && graph.is_constant(op.inputs[1]);
}

// [36, 1, 1, input channels, output channels]
TensorId add_transformed_filter(Graph& graph, TensorId filter) {
  const Bytes data = graph.tensors[filter].constant.value_or(Bytes());
  const int64_t outputs = graph.shape(filter).front();
  const int64_t inputs = graph.shape(filter).back();
  const winograd::Matrix& matrix = winograd::filter_matrix();
  std::vector<float> result(kPoints * kPoints * inputs * outputs);
  parallel_for(kPoints * kPoints, [&](size_t point) {
    for (int64_t index = 0; index < inputs * outputs; ++index) {
      const float* taps = &data.as<float>()[index % outputs * kTaps * kTaps * inputs + index / outputs];
      double sum = 0;
      for (int64_t tap = 0; tap < kTaps * kTaps; ++tap) {
        sum += matrix[point / kPoints][tap / kTaps] * matrix[point % kPoints][tap % kTaps] * taps[tap * inputs];
      }
      result[point * inputs * outputs + index] = static_cast<float>(sum);
    }
  });
  return graph.add_constant(ElementType::kF32, {kPoints * kPoints, 1, 1, inputs, outputs},
                            Bytes::of(std::move(result)));
}

}  // namespace

void use_winograd(Graph& graph, const WinogradLimits& limits) {
  const std::vector<bool> small_integers = find_small_integers(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    // Quantized layers need exact sums, which Winograd's fractions would lose.
    if (!can_transform(graph, op) || small_integers[op.inputs[1]]) return std::nullopt;
    const Shape output = graph.shape(op.output);
    const int64_t patches =
        output[0] * ceil_div(output[1], winograd::kOutputs) * ceil_div(output[2], winograd::kOutputs);
    const int64_t channels = std::min(output[3], graph.shape(op.inputs[0])[3]);
    if (patches < limits.fewest_patches || channels < limits.fewest_channels) return std::nullopt;
    const TensorId points = graph.add_op(op::WinogradInput{op.as<op::Conv>()->window}, {op.inputs[0]}, op.origin);
    const TensorId products =
        graph.add_op(op::MatMul{}, {points, add_transformed_filter(graph, op.inputs[1])}, op.origin);
    return graph.add_op(op::WinogradOutput{{output[1], output[2]}}, {products}, op.origin);
  });
}

}  // namespace litefuse::passes

#include <algorithm>

#include "base/arithmetic.h"
#include "graph/infer.h"
#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// Fewer channels would leave most of a tensor core idle.
constexpr int64_t kMinInputs = 16;
constexpr int64_t kMinOutputs = 8;

// The outputs along one axis come in runs of `stride`, whose phases all read the same inputs.
struct Runs {
  WindowAxis window;  // Of the convolution that makes one run at each step.
  int64_t count = 0;
  int64_t skipped = 0;  // Of the first run's outputs.
};

Runs find_runs(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  const int64_t taps = ceil_div(axis.size, axis.stride);
  const int64_t first = floor_div(axis.pad_before, axis.stride);
  const int64_t last = floor_div(axis.pad_before + outputs - 1, axis.stride);
  return {{.size = taps, .pad_before = taps - 1 - first, .pad_after = last + 1 - inputs},
          last + 1 - first,
          axis.pad_before - first * axis.stride};
}

// [outputs, height, width, inputs] becomes [phases down, phases across, outputs] by [taps down, taps across, inputs].
TensorId add_filter_by_phases(Graph& graph, TensorId filter, const WindowAxis& down, const WindowAxis& across) {
  const Shape shape = graph.shape(filter);
  const Bytes data = graph.tensors[filter].constant.value_or(Bytes());
  const int64_t rows = ceil_div(down.size, down.stride);
  const int64_t columns = ceil_div(across.size, across.stride);
  const Shape result = {down.stride * across.stride * shape[0], rows, columns, shape[3]};
  std::vector<float> weights(element_count(result));
  const float* source = data.as<float>().data();
  for (int64_t output = 0; output < shape[0]; ++output) {
    for (int64_t y = 0; y < down.size; ++y) {
      for (int64_t x = 0; x < across.size; ++x, source += shape[3]) {
        const int64_t channel = (y % down.stride * across.stride + x % across.stride) * shape[0] + output;
        const int64_t tap = (rows - 1 - y / down.stride) * columns + columns - 1 - x / across.stride;
        std::copy_n(source, shape[3], &weights[(channel * rows * columns + tap) * shape[3]]);
      }
    }
  }
  return graph.add_constant(ElementType::kF32, result, Bytes::of(std::move(weights)));
}

bool is_worth_rewriting(const Graph& graph, const Op& op) {
  const auto* conv = op.as<op::TransposedConv>();
  // A stride above the size would add only zeros, without bound.
  const auto is_dense = [](const WindowAxis& axis) { return axis.dilation == 1 && axis.stride <= axis.size; };
  if (conv == nullptr || conv->window.size() != 2 || !std::ranges::all_of(conv->window, is_dense)) return false;
  const Shape& filter = graph.shape(op.inputs[1]);
  return graph.is_constant(op.inputs[1]) && filter[3] >= kMinInputs &&
         filter[0] * conv->window[0].stride * conv->window[1].stride >= kMinOutputs;
}

// Phases with fewer taps than others are filled up with zero weights. Zero times an infinity or a NaN is NaN, which
// would reach outputs whose window never held it.
bool needs_zero_weights(const op::TransposedConv& conv) {
  return std::ranges::any_of(conv.window, [](const WindowAxis& axis) { return axis.size % axis.stride != 0; });
}

}  // namespace

void untranspose_convolutions(Graph& graph, bool fp16) {
  const std::vector<bool> small_integers = find_small_integers(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    if (!is_worth_rewriting(graph, op)) return std::nullopt;
    if (!fp16 && !small_integers[op.inputs[0]] && needs_zero_weights(*op.as<op::TransposedConv>())) return std::nullopt;
    const WindowAxis down = op.as<op::TransposedConv>()->window[0];
    const WindowAxis across = op.as<op::TransposedConv>()->window[1];
    const Shape input = graph.shape(op.inputs[0]);
    const Shape output = graph.shape(op.output);
    const Runs rows = find_runs(down, input[1], output[1]);
    const Runs columns = find_runs(across, input[2], output[2]);
    const Shape whole = {output[0], rows.count * down.stride, columns.count * across.stride, output[3]};
    if (element_count(whole) > kMaxExtent) return std::nullopt;

    const OpWriter writer{&graph, op.origin};
    const TensorId filter = add_filter_by_phases(graph, op.inputs[1], down, across);
    TensorId x = writer.add(op::Conv{{rows.window, columns.window}}, {op.inputs[0], filter});
    x = writer.reshape(x, {output[0], rows.count, columns.count, down.stride, across.stride, output[3]});
    x = writer.reshape(writer.move_axis(x, 3, 2), whole);
    return whole == output ? x : writer.add(op::Slice{{0, rows.skipped, columns.skipped, 0}, Shape(4, 1), output}, {x});
  });
}

}  // namespace litefuse::passes

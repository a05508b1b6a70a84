// Pools, of floats and of quantized integers.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/model/constants.h"
#include "litert/model/custom_options.h"
#include "litert/ops/windows.h"
#include "litert/quantized/integer_matmul.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

using Window = std::vector<WindowAxis>;

// Drops the taps that meet only padding, so that a pool's work is bounded by its input and not by an option.
void trim(WindowAxis& axis, int64_t extent) {
  const int64_t before = std::max<int64_t>(axis.pad_before - (axis.output_extent(extent) - 1) * axis.stride, 0);
  const int64_t after = std::max<int64_t>(axis.size - axis.pad_before - extent, 0);
  axis.size -= before + after;
  axis.pad_before -= before;
  axis.pad_after -= after;
}

Window pool_window(const Node& node, int32_t padding, const Shape& image, Window window) {
  pad_window(padding, image, window);
  constexpr int64_t kSmallWindow = 16;
  for (size_t i = 0; i < window.size() && padding == model::kSame; ++i) {
    if (!node.builder.keeps_structure || window[i].size > kSmallWindow) trim(window[i], image[i + 1]);
  }
  return window;
}

Window window_2d(const Node& node) {
  const model::Options& o = node.options;
  return pool_window(node, o.padding, node.builder.shape(node.input(0, 4)),
                     {{o.filter_h, o.stride_h}, {o.filter_w, o.stride_w}});
}

// For each output along one axis of an image: how many taps of its window lie inside.
Term taps_inside(Term image, size_t axis, const WindowAxis& window) {
  const int64_t extent = image.shape()[axis];
  const Term outputs = counting(*image.builder, window.output_extent(extent), image.rank() - 1 - axis);
  const Term first = outputs.to(ElementType::kI64) * window.stride - window.pad_before;
  return (min(first + window.size, extent) - max(first, 0)).to(ElementType::kI32);
}

Term average_of_integers(Term image, const Window& window) {
  constexpr int64_t kMaxTaps = 1 << 16;  // Their sum is exact in float.
  int64_t taps = 1;
  for (size_t i = 0; i < window.size(); ++i) taps *= std::clamp<int64_t>(window[i].size, 0, image.shape()[i + 1]);
  if (taps > kMaxTaps) reject("a quantized window of {} pixels is not supported", taps);
  const auto sum = [&](Term values) { return values.emit(op::Pool{Reduction::kSum, window}).to(ElementType::kI32); };
  const std::vector<Limb> limbs = limbs_of({image});
  Term total = sum(limbs[0].values);
  if (limbs.size() > 1) total = total + sum(limbs[1].values) * limbs[1].unit;
  Term count = total.scalar(1).reshape(Shape(image.rank(), 1));
  for (size_t i = 0; i < window.size(); ++i) count = count * taps_inside(image, i + 1, window[i]);
  return divide_rounding(total, count);
}

TensorId pool(const Node& node, Reduction reduction, const Window& window) {
  const Term image = input_term(node, 0);
  if (is_float(image.type())) return node.activate(image.emit(op::Pool{reduction, window}).id);
  const Term result = reduction == Reduction::kMean
                          ? average_of_integers(image, window)
                          : image.to(ElementType::kF32).emit(op::Pool{reduction, window}).to(ElementType::kI32);
  if (!is_quantized(node.declared_output())) return node.activate(result.to(image.type()).id);
  return saturate(node, result, node.options.activation);
}

template <Reduction kReduction>
Results pool_2d(const Node& node) {
  return pool(node, kReduction, window_2d(node));
}

template <Reduction kReduction>
Results pool_3d(const Node& node) {
  const CustomOptions options(node.options.custom);
  const std::string padding = options.text("padding");
  const Shape sizes = options.integers("ksize", 5);
  const Shape strides = options.integers("strides", 5);
  if (options.text("data_format", "NDHWC") != "NDHWC") reject("only the data format NDHWC is supported");
  if (padding != "SAME" && padding != "VALID") reject("the padding must be SAME or VALID");
  if (sizes[0] != 1 || sizes[4] != 1 || strides[0] != 1 || strides[4] != 1)
    reject("the window {} and the strides {} must start and end with 1", to_string(sizes), to_string(strides));
  return pool(node, kReduction,
              pool_window(node, padding == "SAME" ? model::kSame : model::kValid, node.builder.shape(node.input(0, 5)),
                          {{sizes[1], strides[1]}, {sizes[2], strides[2]}, {sizes[3], strides[3]}}));
}

Results l2_pool_2d(const Node& node) {
  const op::Pool mean{Reduction::kMean, window_2d(node)};
  return node.activate(input_term(node, 0).apply(Function::kSquare).emit(mean).apply(Function::kSqrt).id);
}

Results max_pooling_with_argmax_2d(const Node& node) {
  const model::Options options = mediapipe_options(node, 6);
  const TensorId image = node.input(0, 4);
  const std::vector<WindowAxis> window = make_window(options, node.shape(0), options.filter_h, options.filter_w);
  const TensorId indices = node.builder.emit(op::PoolIndex{window}, {image});
  return std::vector{node.activate(node.builder.emit(op::Pool{Reduction::kMax, window}, {image}), options.activation),
                     indices};
}

Results max_unpooling_2d(const Node& node) {
  const model::Options options = mediapipe_options(node, 6);
  const Shape input = node.builder.shape(node.input(0, 4));
  const Shape size = {input[1] * options.filter_h, input[2] * options.filter_w};
  std::vector<WindowAxis> window = {{options.filter_h, options.stride_h}, {options.filter_w, options.stride_w}};
  for (size_t i = 0; i < window.size() && options.padding == model::kSame; ++i) {
    window[i].pad_before = std::max<int64_t>((input[i + 1] - 1) * window[i].stride + window[i].size - size[i], 0) / 2;
  }
  return node.builder.emit(op::Unpool{window, size}, {node.input(0), node.input(1)});
}

constexpr auto kRules = std::to_array<Rule>({
    {"AVERAGE_POOL_2D", pool_2d<Reduction::kMean>, Trait::kAlsoQuantized},
    {"AvgPool3D", pool_3d<Reduction::kMean>, Trait::kCustom},
    {"FlexAvgPool3D", pool_3d<Reduction::kMean>, Trait::kCustom},
    {"FlexMaxPool3D", pool_3d<Reduction::kMax>, Trait::kCustom},
    {"L2_POOL_2D", l2_pool_2d},
    {"MAX_POOL_2D", pool_2d<Reduction::kMax>, Trait::kAlsoQuantized},
    {"MaxPool3D", pool_3d<Reduction::kMax>, Trait::kCustom},
    {"MaxPoolingWithArgmax2D", max_pooling_with_argmax_2d, Trait::kCustom},
    {"MaxUnpooling2D", max_unpooling_2d, Trait::kCustom},
});

constexpr auto kQuantizedRules = std::to_array<Rule>({
    {"AvgPool3D", pool_3d<Reduction::kMean>, Trait::kCustom},
    {"MaxPool3D", pool_3d<Reduction::kMax>, Trait::kCustom},
});

}  // namespace

std::span<const Rule> pool_rules() { return kRules; }
std::span<const Rule> quantized_pool_rules() { return kQuantizedRules; }

}  // namespace litefuse::lowering

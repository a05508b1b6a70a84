// Convolutions and matmuls, of floats and of quantized integers.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/infer.h"
#include "litert/lower/packed_weights.h"
#include "litert/lower/rule_tables.h"
#include "litert/ops/windows.h"
#include "litert/quantized/integer_matmul.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

// A convolution or matmul, a bias and an activation. The weights are input 1, with their output channels brought to the
// front.
struct Layer {
  op::Attributes contraction;
  Term input;
  Term weights;
  size_t input_index = 0;
  size_t bias_index = 2;
  std::optional<Rounding> rounding;  // If it does not follow from the type of the sums.
};

Term operand(const Node& node, size_t input, int64_t rank) { return {&node.builder, node.input(input, rank)}; }

Term add_bias(const Node& node, Term x, size_t bias_input) {
  if (!node.has_input(bias_input)) return x;
  const int64_t channels = x.shape().back();
  const int64_t count = element_count(node.shape(bias_input));
  if (count != channels) reject("the bias has {} values but the output has {} channels", count, channels);
  const Term bias = input_term(node, bias_input).reshape({channels});
  return x + (is_float(x.type()) || is_float(bias.type()) ? bias : bias.to(x.type()));
}

int64_t zero_point_of_weights(const model::Tensor& weights) {
  const model::Quantization& quantization = weights.quantization;
  if (quantization.block_size > 0) reject("blockwise weights need a float input");
  if (quantization.scales.size() <= 1) return encoding_of(weights).zero_point;
  if (std::ranges::count(quantization.zero_points, 0) != std::ssize(quantization.zero_points))
    reject("weights with a scale for each channel must have zero points of 0");
  return 0;
}

TensorId quantized_layer(const Node& node, const Layer& layer) {
  const Encoding input = encoding_of(node.declared_input(layer.input_index));
  const model::Tensor& weights = node.declared_input(1);
  const bool has_narrow_bias =
      node.has_input(layer.bias_index) && input_term(node, layer.bias_index).type() == ElementType::kI32;
  const bool is_wide = input.type == ElementType::kI16 && !has_narrow_bias;
  const Term sums = integer_matmul(layer.contraction, {layer.input, input.zero_point},
                                   limbs_of({layer.weights, zero_point_of_weights(weights)}),
                                   is_wide ? ElementType::kI64 : ElementType::kI32);
  std::vector<double> factors;
  factors.reserve(weights.quantization.scales.size());
  for (const float scale : weights.quantization.scales)
    factors.push_back(double{input.scale} * scale / output_encoding(node).scale);
  if (factors.size() != 1 && std::ssize(factors) != sums.shape().back())
    reject("the weights have {} scales for {} output channels", factors.size(), sums.shape().back());
  const Rounding rounding = layer.rounding.value_or(is_wide ? Rounding::kShortMantissa : Rounding::kTwice);
  return encode(node, rescale(add_bias(node, sums, layer.bias_index), factors, rounding), node.options.activation);
}

TensorId apply_layer(const Node& node, const Layer& layer) {
  infer_shape(layer.contraction, std::array{layer.input.shape(), layer.weights.shape()});
  if (!is_float(node.output_type())) return quantized_layer(node, layer);
  // LiteRT's kernels disagree on whether these bytes are signed.
  if (node.declared_input(1).type == ElementType::kU8) reject("uint8 weights with a float input are not supported");
  const Term sums = node.packed_weights != nullptr
                        ? multiply_packed(layer.input, *node.packed_weights, {.transpose_b = true})
                        : layer.input.emit(layer.contraction, layer.weights);
  return node.activate(add_bias(node, sums, layer.bias_index).id);
}

TensorId convolve(const Node& node, Term filter, int64_t groups) {
  const Shape size = filter.shape();
  return apply_layer(node, {op::Conv{make_window(node.options, node.shape(0), size[1], size[2]), groups},
                            input_term(node, 0), filter});
}

// For a filter that is input 1, with its window as its leading axes.
std::vector<WindowAxis> window_3d(const Node& node, const Shape& image) {
  const model::Options& o = node.options;
  const Shape size = operand(node, 1, 5).shape();
  std::vector<WindowAxis> window = {
      {size[0], o.stride_d, o.dilation_d}, {size[1], o.stride_h, o.dilation_h}, {size[2], o.stride_w, o.dilation_w}};
  pad_window(o.padding, image, window);
  return window;
}

Results conv_3d(const Node& node) {
  const Term image = operand(node, 0, 5);
  const op::Conv conv{window_3d(node, image.shape())};
  return apply_layer(node, {conv, image, input_term(node, 1).emit(op::Transpose{{4, 0, 1, 2, 3}})});
}

Results conv_3d_transpose(const Node& node) {
  const Shape output = node.integers(0, 5);
  check_shape(output);
  const op::TransposedConv conv{window_3d(node, output), {output[1], output[2], output[3]}};
  const Term image = operand(node, 2, 5);
  const Term filter = input_term(node, 1).emit(op::Transpose{{3, 0, 1, 2, 4}});
  const TensorId result = apply_layer(node, {conv, image, filter, 2, 3});
  bool fits = node.builder.shape(result) == output;
  for (size_t i = 0; i < 3; ++i) fits = fits && conv.window[i].output_extent(output[i + 1]) == image.shape()[i + 1];
  if (!fits) reject("the output shape {} does not fit the input {}", to_string(output), to_string(image.shape()));
  return result;
}

Results conv_2d(const Node& node) {
  const int64_t channels = operand(node, 0, 4).shape().back();
  const Term filter = operand(node, 1, 4);
  const int64_t group_channels = filter.shape().back();
  return convolve(node, filter, group_channels > 0 && channels % group_channels == 0 ? channels / group_channels : 1);
}

Results depthwise_conv_2d(const Node& node) {
  const int64_t channels = operand(node, 0, 4).shape().back();
  const Term filter = operand(node, 1, 4);
  if (filter.shape()[0] != 1) reject("the filter has shape {} but must start with 1", to_string(filter.shape()));
  return convolve(node, filter.emit(op::Transpose{{3, 1, 2, 0}}), channels);
}

// `output` is the shape of the result. Its padding is that of the convolution which would undo this one.
TensorId convolve_transposed(const Node& node, const model::Options& options, size_t image, size_t bias,
                             const Shape& output) {
  const Term filter = operand(node, 1, 4);
  const Shape size = filter.shape();
  check_shape(output);
  const op::TransposedConv conv{make_window(options, output, size[1], size[2]), {output[1], output[2]}};
  const TensorId result = apply_layer(node, {conv, operand(node, image, 4), filter, image, bias});
  if (node.builder.shape(result) != output) {
    reject("the output shape is given as {}, but the input and filter make {}", to_string(output),
           to_string(node.builder.shape(result)));
  }
  return result;
}

Results transpose_conv(const Node& node) { return convolve_transposed(node, node.options, 2, 3, node.integers(0, 4)); }

Results convolution_2d_transpose_bias(const Node& node) {
  const model::Options options = mediapipe_options(node, 3);
  const Shape input = node.builder.shape(node.input(0, 4));
  const Shape filter = node.builder.shape(node.input(1, 4));
  const Shape& declared_input = node.declared_input(0).shape;
  const Shape& declared = node.declared_output().shape;
  Shape output = {input[0], 0, 0, filter[0]};
  for (const size_t axis : {1, 2}) {
    const int64_t stride = axis == 1 ? options.stride_h : options.stride_w;
    const int64_t last = input[axis] - 1;
    const int64_t min_extent = last * stride + (options.padding == model::kSame ? 1 : filter[axis]);
    // `stride` extents fit the input. LiteRT takes the declared one, and MediaPipe's own kernel this one.
    output[axis] = min_extent + (options.padding == model::kSame ? std::min(last % stride, filter[axis] - 1) : 0);
    const bool is_declared = declared.size() == 4 && declared_input.size() == 4 && declared_input[axis] == input[axis];
    if (is_declared && declared[axis] >= min_extent && declared[axis] < min_extent + stride)
      output[axis] = declared[axis];
  }
  return convolve_transposed(node, options, 0, 2, output);
}

Results fully_connected(const Node& node) {
  if (node.options.weights_format != 0) reject("shuffled weights are not supported");
  const Term matrix = operand(node, 1, 2);
  const int64_t k = matrix.shape()[1];
  const Term x = input_term(node, 0);
  const Shape input = x.shape();
  const bool keep_dims = node.options.keep_dims != 0;
  const bool ends_in_k = !input.empty() && input.back() == k;
  if (k == 0 || element_count(input) % k != 0 || (keep_dims && !ends_in_k)) {
    reject("the weights take rows of {} values but the input has shape {}", k, to_string(input));
  }
  if (x.type() == ElementType::kI8 && node.output_type() != x.type())
    reject("from quantized int8 to {} is not supported", name(node.output_type()));
  Shape output = {element_count(input) / k, k};
  Layer layer{op::MatMul{.transpose_b = true}, ends_in_k && input.size() >= 2 ? x : x.reshape(output), matrix};
  // LiteRT has kernels of their own for sparse and for 16-bit weights.
  if (!node.declared_input(1).sparsity)
    layer.rounding = matrix.type() == ElementType::kI16 ? Rounding::kShortMantissa : Rounding::kOnce;
  if (keep_dims) output = input;
  output.back() = matrix.shape()[0];
  return node.builder.reshape(apply_layer(node, layer), output);
}

Results batch_matmul(const Node& node) {
  const Term left = node.options.adj_x != 0 ? input_term(node, 0).swap_last_axes() : input_term(node, 0);
  const Term right = input_term(node, 1);
  const bool is_transposed = node.options.adj_y != 0;
  if (node.packed_weights != nullptr) return multiply_packed(left, *node.packed_weights, {is_transposed}).id;
  if (is_float(node.output_type())) return left.emit(op::MatMul{is_transposed}, right).id;
  const op::MatMul matmul{.transpose_b = true};
  const Term columns = is_transposed ? right : right.swap_last_axes();
  if (node.output_type() != ElementType::kI32) {
    input_encoding(node, 0);
    encoding_of(node.declared_input(1));
    return apply_layer(node, {matmul, left, columns});
  }
  // The sums of the stored values are the result.
  infer_shape(matmul, std::array{left.shape(), columns.shape()});
  return integer_matmul(matmul, {left}, limbs_of({columns}), ElementType::kI32).id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"BATCH_MATMUL", batch_matmul, Trait::kAlsoQuantized},
    {"CONV_2D", conv_2d, Trait::kAlsoQuantized},
    {"CONV_3D", conv_3d},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose},
    {"Convolution2DTransposeBias", convolution_2d_transpose_bias, Trait::kCustom},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d, Trait::kAlsoQuantized},
    {"FULLY_CONNECTED", fully_connected, Trait::kAlsoQuantized},
    {"TRANSPOSE_CONV", transpose_conv, Trait::kAlsoQuantized},
});

}  // namespace

std::span<const Rule> layer_rules() { return kRules; }

}  // namespace litefuse::lowering

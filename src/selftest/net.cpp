#include "selftest/net.h"

#include "tensor/elements.h"

#include <cmath>
#include <string>
#include <utility>

namespace litefuse::test {
namespace {

Shape filter_shape(int64_t outputs, const Window& window, int64_t inputs) {
  Shape shape = {outputs};
  for (const WindowAxis& axis : window) shape.push_back(axis.size);
  shape.push_back(inputs);
  return shape;
}

}  // namespace

std::vector<float> Random::floats(int64_t count, float lowest, float highest) {
  std::vector<float> values(count);
  for (float& value : values) value = lowest + (highest - lowest) * static_cast<float>(engine_() >> 40U) * 0x1p-24F;
  return values;
}

WindowAxis same(int64_t size, int64_t stride, int64_t dilation) {
  const int64_t padding = (size - 1) * dilation;
  const int64_t before = std::max<int64_t>(padding + 1 - stride, 0) / 2;
  return {size, stride, dilation, before, padding - before};
}

WindowAxis valid(int64_t size, int64_t stride, int64_t dilation) { return {size, stride, dilation, 0, 0}; }

TensorId Net::input(const Shape& shape, float lowest, float highest) {
  return input_of(shape, random_.floats(element_count(shape), lowest, highest));
}

TensorId Net::input_of(const Shape& shape, std::vector<float> values) {
  input_values_.push_back(std::move(values));
  return graph_.add_input(ElementType::kF32, shape);
}

TensorId Net::constant(const Shape& shape, float lowest, float highest) {
  return graph_.add_constant(ElementType::kF32, shape,
                             Bytes::of(random_.floats(element_count(shape), lowest, highest)));
}

TensorId Net::whole(ElementType type, const Shape& shape, const std::vector<int64_t>& values) {
  if (type == ElementType::kF32) return constant_of(shape, {values.begin(), values.end()});
  return graph_.add_constant(type, shape, from_integers(type, values));
}

TensorId Net::weights(const Shape& shape, int64_t terms_in_sum) {
  const float limit = std::sqrt(4.0F / static_cast<float>(std::max<int64_t>(terms_in_sum, 1)));
  return constant(shape, -limit, limit);
}

TensorId Net::output(TensorId x) {
  graph_.outputs.push_back(x);
  return x;
}

TensorId Net::op(op::Attributes attributes, std::vector<TensorId> inputs) {
  const Origin origin = {static_cast<int>(graph_.ops.size()), name(attributes)};
  return graph_.add_op(std::move(attributes), std::move(inputs), origin);
}

TensorId Net::conv(TensorId x, int64_t outputs, const Window& window, int64_t groups) {
  const Shape filter = filter_shape(outputs, window, channels(x) / groups);
  return bias(op(op::Conv{window, groups}, {x, weights(filter, element_count(filter) / outputs)}));
}

TensorId Net::depthwise(TensorId x, const Window& window, int64_t multiplier) {
  return conv(x, channels(x) * multiplier, window, channels(x));
}

TensorId Net::transposed_conv(TensorId x, int64_t outputs, const Window& window, const Shape& size) {
  const Shape filter = filter_shape(outputs, window, channels(x));
  return bias(op(op::TransposedConv{window, size}, {x, weights(filter, element_count(filter) / outputs)}));
}

TensorId Net::dense(TensorId x, int64_t outputs) {
  return bias(matmul(x, weights({outputs, channels(x)}, channels(x)), true));
}

TensorId Net::softmax(TensorId x, int64_t axis) {
  const TensorId exponentials = apply(Function::kExp, sub(x, reduce(Reduction::kMax, x, {axis})));
  return apply(Function::kDiv, exponentials, reduce(Reduction::kSum, exponentials, {axis}));
}

TensorId Net::layer_norm(TensorId x) {
  const Axes last = {std::ssize(shape(x)) - 1};
  const TensorId center = mean(x, last);
  const TensorId variance = mean(apply(Function::kSquaredDifference, x, center), last);
  const TensorId scale = apply(Function::kRsqrt, add(variance, scalar(1e-5F)));
  return scale_and_bias(mul(sub(x, center), scale));
}

TensorId Net::slice(TensorId x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  op::Slice part = {Axes(shape(x).size(), 0), Axes(shape(x).size(), 1), shape(x)};
  part.start[axis] = start;
  part.step[axis] = step;
  part.shape[axis] = count;
  return op(part, {x});
}

TensorId Net::pad(TensorId x, const Axes& before, const Axes& after, double value) {
  return op(op::Pad{before, after, value}, {x});
}

}  // namespace litefuse::test

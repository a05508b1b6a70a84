#include "graph/infer.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "tensor/winograd.h"

namespace litefuse {
namespace {

using Inputs = std::span<const Shape>;

void expect_count(Inputs inputs, size_t count) {
  if (inputs.size() != count) reject("it takes {} inputs but has {}", count, inputs.size());
}

void expect_rank(const char* what, const Shape& shape, size_t rank) {
  if (shape.size() != rank) reject("the {} has shape {} but must have rank {}", what, to_string(shape), rank);
}

void expect_range(const char* what, int64_t value, int64_t lowest) {
  if (value < lowest || value > kMaxExtent) {
    reject("the {} is {} but must be from {} to {}", what, value, lowest, kMaxExtent);
  }
}

void check_window(const WindowAxis& axis) {
  expect_range("window size", axis.size, 1);
  expect_range("stride", axis.stride, 1);
  expect_range("dilation", axis.dilation, 1);
  expect_range("dilated window size", axis.span(), 1);
  expect_range("padding", axis.pad_before, -kMaxExtent);
  expect_range("padding", axis.pad_after, -kMaxExtent);
}

int64_t slide(const WindowAxis& axis, int64_t extent) {
  check_window(axis);
  const int64_t padded = extent + axis.pad_before + axis.pad_after;
  if (axis.span() > padded) reject("a window of {} does not fit in an input of {}", axis.span(), padded);
  return axis.output_extent(extent);
}

Shape slide(const std::vector<WindowAxis>& window, Shape image) {
  expect_rank("input", image, window.size() + 2);
  for (size_t axis = 0; axis < window.size(); ++axis) image[axis + 1] = slide(window[axis], image[axis + 1]);
  return image;
}

void check_filter(const std::vector<WindowAxis>& window, int64_t groups, Inputs inputs) {
  const Shape& image = inputs[0];
  const Shape& filter = inputs[1];
  expect_rank("input", image, window.size() + 2);
  expect_rank("filter", filter, window.size() + 2);
  expect_range("number of groups", groups, 1);
  if (filter.back() * groups != image.back()) {
    reject("the filter has {} input channels but the input has {}", filter.back() * groups, image.back());
  }
  if (filter[0] % groups != 0) reject("{} output channels do not divide into {} groups", filter[0], groups);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    check_window(window[axis]);
    if (window[axis].size != filter[axis + 1]) reject("the filter {} does not match the window", to_string(filter));
  }
}

Shape infer(const op::Elementwise& op, Inputs inputs) {
  expect_count(inputs, input_count(op.function));
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0], broadcast_shapes);
}

Shape infer(const op::Gather& op, Inputs inputs) {
  Shape values = inputs[0];
  expect_rank("indices", inputs[1], values.size());
  if (op.axis < 0 || op.axis >= std::ssize(values))
    reject("axis {} is out of range for rank {}", op.axis, values.size());
  if (values[op.axis] == 0) reject("there is nothing to gather from");
  values[op.axis] = 1;
  return broadcast_shapes(values, inputs[1]);
}

Shape infer(const op::Conv& op, Inputs inputs) {
  check_filter(op.window, op.groups, inputs);
  Shape output = slide(op.window, inputs[0]);
  output.back() = inputs[1][0];
  return output;
}

Shape infer(const op::TransposedConv& op, Inputs inputs) {
  check_filter(op.window, 1, inputs);
  if (op.output_size.size() != op.window.size()) reject("the output size does not match the window");
  Shape output = inputs[0];
  std::copy(op.output_size.begin(), op.output_size.end(), output.begin() + 1);
  output.back() = inputs[1][0];
  return output;
}

Shape infer(const op::MatMul& op, Inputs inputs) {
  const Shape& a = inputs[0];
  const Shape& b = inputs[1];
  if (a.size() < 2 || b.size() < 2) reject("{} and {} must both have rank 2 or more", to_string(a), to_string(b));
  const int64_t k = b[b.size() - (op.transpose_b ? 1 : 2)];
  if (a.back() != k) reject("the left matrix has {} columns but the right one has {} rows", a.back(), k);
  Shape output = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  output.push_back(a[a.size() - 2]);
  output.push_back(b[b.size() - (op.transpose_b ? 2 : 1)]);
  return output;
}

Shape infer(const op::Pool& op, Inputs inputs) { return slide(op.window, inputs[0]); }

Shape infer(const op::Reduce& op, Inputs inputs) {
  Shape output = inputs[0];
  int64_t previous = -1;
  for (const int64_t axis : op.axes) {
    if (axis <= previous || axis >= std::ssize(output)) {
      reject("{} are not ascending axes of {}", to_string(op.axes), to_string(inputs[0]));
    }
    output[axis] = 1;
    previous = axis;
  }
  return output;
}

Shape infer(const op::Resize& op, Inputs inputs) {
  expect_rank("input", inputs[0], 4);
  if (op.output_size.size() != 2) reject("the size {} must be a height and a width", to_string(op.output_size));
  expect_range("input height", inputs[0][1], 1);
  expect_range("input width", inputs[0][2], 1);
  expect_range("output height", op.output_size[0], 1);
  expect_range("output width", op.output_size[1], 1);
  return {inputs[0][0], op.output_size[0], op.output_size[1], inputs[0][3]};
}

Shape infer(const op::Reshape& op, Inputs inputs) {
  check_shape(op.shape);
  if (element_count(op.shape) != element_count(inputs[0])) {
    reject("{} cannot be reshaped to {}", to_string(inputs[0]), to_string(op.shape));
  }
  return op.shape;
}

Shape infer(const op::Transpose& op, Inputs inputs) {
  std::vector<int64_t> axes(inputs[0].size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(axes.begin(), axes.end(), op.order.begin(), op.order.end())) {
    reject("{} is not an order of the axes of {}", to_string(op.order), to_string(inputs[0]));
  }
  Shape output;
  for (const int64_t axis : op.order) output.push_back(inputs[0][axis]);
  return output;
}

Shape infer(const op::Slice& op, Inputs inputs) {
  const Shape& input = inputs[0];
  expect_rank("input", input, op.start.size());
  expect_rank("input", input, op.step.size());
  expect_rank("slice", op.shape, input.size());
  check_shape(op.shape);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (op.shape[axis] == 0) continue;
    expect_range("start", op.start[axis], 0);
    expect_range("step", op.step[axis], -kMaxExtent);
    const int64_t last = op.start[axis] + (op.shape[axis] - 1) * op.step[axis];
    if (last < 0 || std::max(op.start[axis], last) >= input[axis]) {
      reject("indices {} to {} are outside axis {} of {}", op.start[axis], last, axis, to_string(input));
    }
  }
  return op.shape;
}

Shape infer(const op::Pad& op, Inputs inputs) {
  Shape output = inputs[0];
  expect_rank("input", output, op.before.size());
  expect_rank("input", output, op.after.size());
  for (size_t axis = 0; axis < output.size(); ++axis) {
    expect_range("padding", op.before[axis], 0);
    expect_range("padding", op.after[axis], 0);
    output[axis] += op.before[axis] + op.after[axis];
  }
  return output;
}

Shape infer(const op::Broadcast& op, Inputs inputs) {
  if (broadcast_shapes(inputs[0], op.shape) != op.shape) {
    reject("{} cannot be broadcast to {}", to_string(inputs[0]), to_string(op.shape));
  }
  return op.shape;
}

Shape infer(const op::Concat& op, Inputs inputs) {
  if (inputs.empty()) reject("it has no inputs");
  Shape output = inputs[0];
  if (op.axis < 0 || op.axis >= std::ssize(output)) reject("{} has no axis {}", to_string(output), op.axis);
  for (const Shape& input : inputs.subspan(1)) {
    Shape aligned = input;
    if (aligned.size() == output.size()) aligned[op.axis] = output[op.axis];
    if (aligned != output) {
      reject("{} and {} cannot be joined on axis {}", to_string(inputs[0]), to_string(input), op.axis);
    }
    output[op.axis] += input[op.axis];
  }
  return output;
}

Shape infer(const op::Unfold& op, Inputs inputs) {
  Shape output = inputs[0];
  if (output.size() < 2) reject("the input has shape {} but must have rank 2 or more", to_string(output));
  output[output.size() - 2] = slide(op.window, output[output.size() - 2]);
  output.back() *= op.window.size;
  return output;
}

// Kernels unroll the window of PoolIndex and Unpool, so its size is limited.
void check_indexed_window(const std::vector<WindowAxis>& window) {
  constexpr int64_t kMaxTaps = 256;
  int64_t taps = 1;
  for (const WindowAxis& axis : window) {
    check_window(axis);
    taps *= axis.size;
    if (taps > kMaxTaps) reject("a window with indices may have {} taps at most", kMaxTaps);
    if (axis.dilation != 1) reject("a window with indices cannot be dilated");
  }
}

Shape infer(const op::PoolIndex& op, Inputs inputs) {
  check_indexed_window(op.window);
  if (op.type != ElementType::kF32 && op.type != ElementType::kI32) reject("indices cannot be {}", name(op.type));
  return slide(op.window, inputs[0]);
}

Shape infer(const op::Unpool& op, Inputs inputs) {
  check_indexed_window(op.window);
  expect_rank("input", inputs[0], op.window.size() + 2);
  if (inputs[1] != inputs[0])
    reject("the indices have shape {} but the values {}", to_string(inputs[1]), to_string(inputs[0]));
  if (op.output_size.size() != op.window.size()) reject("the output size does not match the window");
  Shape output = inputs[0];
  std::ranges::copy(op.output_size, output.begin() + 1);
  return output;
}

Shape infer(const op::WinogradInput& op, Inputs inputs) {
  expect_rank("input", inputs[0], 4);
  const Shape output = slide(op.window, inputs[0]);
  return {winograd::kPoints * winograd::kPoints, output[0], ceil_div(output[1], winograd::kOutputs),
          ceil_div(output[2], winograd::kOutputs), output[3]};
}

Shape infer(const op::WinogradOutput& op, Inputs inputs) {
  expect_rank("input", inputs[0], 5);
  return {inputs[0][1], op.output_size.at(0), op.output_size.at(1), inputs[0][4]};
}

Shape infer(const op::Widen& /*op*/, Inputs inputs) { return inputs[0]; }

Shape infer(const op::Dequantize& op, Inputs inputs) {
  if (op.bits != 2 && op.bits != 4 && op.bits != 8) reject("codes of {} bits are not supported", op.bits);
  if (inputs.empty() || inputs.size() > 3 || inputs[0].empty()) reject("it takes words, scales and zero points");
  Shape output = inputs[0];
  output.back() *= 32 / op.bits;
  const auto divides = [](int64_t blocks, int64_t extent) { return blocks > 0 && extent % blocks == 0; };
  if (inputs.size() > 1 && (!std::ranges::equal(inputs[1], output, divides) || inputs.back() != inputs[1]))
    reject("scales of shape {} do not divide {} into blocks", to_string(inputs.back()), to_string(output));
  return output;
}

Shape infer(const op::UpdateSlice& /*op*/, Inputs inputs) {
  if (inputs[2] != Shape{std::ssize(inputs[0])}) reject("the start has shape {}", to_string(inputs[2]));
  if (!std::ranges::equal(inputs[1], inputs[0], std::less_equal()))
    reject("the update {} does not fit in {}", to_string(inputs[1]), to_string(inputs[0]));
  return inputs[0];
}

Shape infer(const op::Attention& op, Inputs inputs) {
  if (inputs.size() < 3) reject("it takes queries, keys and values");
  for (const Shape& input : inputs) expect_rank("input", input, inputs[0].size());
  Shape scores = infer(op::MatMul{op.transpose_keys}, inputs.first(2));
  Shape output = infer(op::MatMul{op.transpose_values}, std::array{scores, inputs[2]});
  std::copy(output.begin(), output.end() - 2, scores.begin());
  for (const Shape& operand : inputs.subspan(3)) infer(op::Broadcast{scores}, {&operand, 1});
  for (const op::ScoreStep& step : op.steps) {
    const auto is_valid = [&](int argument) {
      return argument == op::ScoreStep::kScore || (argument >= 3 && argument < std::ssize(inputs));
    };
    if (std::ssize(step.arguments) != input_count(step.function) || !std::ranges::all_of(step.arguments, is_valid) ||
        std::ranges::count(step.arguments, op::ScoreStep::kScore) == 0) {
      reject("a step on the scores has the wrong arguments");
    }
  }
  return output;
}

Shape infer(const op::PartialAttention& op, Inputs inputs) {
  Shape output = infer(op.attention, inputs);
  expect_range("length of a part", op.part_length, 1);
  output.back() += 2;
  output.insert(output.end() - 1, ceil_div(inputs[1].end()[op.attention.transpose_keys ? -2 : -1], op.part_length));
  return output;
}

Shape infer(const op::Recurrence& op, Inputs inputs) {
  if (std::ssize(inputs) <= op.states) reject("a recurrence needs a sequence and {} states", op.states);
  expect_rank("sequence", inputs[0], 3);
  Shape output = {inputs[0][0], inputs[0][1], 0};
  for (int i = 1; i <= op.states; ++i) {
    if (inputs[i].size() != 2 || inputs[i][0] != output[0])
      reject("the state {} is not [batch, width]", to_string(inputs[i]));
    output[2] += inputs[i][1];
  }
  return output;
}

}  // namespace

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) reject("rank {} is above the limit of {}", shape.size(), kMaxRank);
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) reject("the shape {} has a negative extent", to_string(shape));
    if (extent > std::min(kMaxExtent, kMaxElements / count)) reject("the shape {} is too large", to_string(shape));
    count *= std::max<int64_t>(extent, 1);
  }
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[result.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      reject("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Shape infer_shape(const op::Attributes& attributes, std::span<const Shape> inputs) {
  if (const int count = op::traits_of(attributes).inputs; count != op::kAnyCount) expect_count(inputs, count);
  Shape output = std::visit([&](const auto& op) { return infer(op, inputs); }, attributes);
  check_shape(output);
  return output;
}

}  // namespace litefuse

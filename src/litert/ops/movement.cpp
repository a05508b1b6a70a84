// The ops that reshape, reorder, repeat, pad or join tensors.
#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "graph/build/indexing.h"
#include "graph/infer.h"
#include "litert/lower/list_updates.h"
#include "litert/lower/rule_tables.h"
#include "litert/model/constants.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

Results reshape(const Node& node) {
  const bool has_shape_input = node.has_input(1) && node.shape(1).size() == 1;
  Shape shape = has_shape_input ? node.integers(1) : node.options.dims;
  if (!has_shape_input && shape == Shape{0}) shape.clear();  // How old converters wrote a scalar.
  const auto free = std::find(shape.begin(), shape.end(), -1);
  if (free != shape.end()) {
    const std::string wanted = to_string(shape);
    *free = 1;
    check_shape(shape);
    const int64_t total = element_count(node.shape(0));
    const int64_t known = element_count(shape);
    if (known == 0 || total % known != 0) reject("{} cannot be reshaped to {}", to_string(node.shape(0)), wanted);
    *free = total / known;
  }
  return node.builder.reshape(node.input(0), shape);
}

TensorId insert_axis(GraphBuilder& b, TensorId x, int64_t axis) {
  Shape shape = b.shape(x);
  shape.insert(shape.begin() + resolve_axis(axis, b.rank(x) + 1), 1);
  return b.reshape(x, shape);
}

Results expand_dims(const Node& node) { return insert_axis(node.builder, node.input(0), node.integer(1)); }

Results squeeze(const Node& node) {
  const Shape input = node.shape(0);
  std::set<int64_t> axes;
  for (const int64_t axis : node.options.dims) axes.insert(resolve_axis(axis, std::ssize(input)));
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    if (axes.contains(axis) && input[axis] != 1) reject("axis {} of {} is not 1", axis, to_string(input));
    if (axes.empty() ? input[axis] != 1 : !axes.contains(axis)) shape.push_back(input[axis]);
  }
  return node.builder.reshape(node.input(0), shape);
}

Results transpose(const Node& node) {
  std::vector<int64_t> order = node.integers(1);
  for (int64_t& axis : order) axis = resolve_axis(axis, std::ssize(order));
  return node.builder.transpose(node.input(0), order);
}

Results broadcast_to(const Node& node) { return node.builder.emit(op::Broadcast{node.integers(1)}, {node.input(0)}); }

Results tile(const Node& node) {
  GraphBuilder& b = node.builder;
  Shape output = node.shape(0);
  const std::vector<int64_t> copies = node.integers(1, std::ssize(output));
  Shape single;
  Shape repeated;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (copies[axis] != 1 && output[axis] != 1) {
      single.push_back(1);
      repeated.push_back(copies[axis]);
    }
    single.push_back(output[axis]);
    repeated.push_back(output[axis] == 1 ? copies[axis] : output[axis]);
    output[axis] *= copies[axis];
  }
  return b.reshape(b.emit(op::Broadcast{repeated}, {b.reshape(node.input(0), single)}), output);
}

Results concatenation(const Node& node) {
  if (node.options.replaces_item != 0) return replace_item(node);
  const op::Concat concat{resolve_axis(node.options.axis, std::ssize(node.shape(0)))};
  std::vector<Shape> shapes;
  std::vector<TensorId> parts;
  for (size_t i = 0; i < node.input_count(); ++i) {
    shapes.push_back(node.shape(i));
    if (element_count(shapes.back()) > 0) parts.push_back(node.input(i));
  }
  const Shape output = infer_shape(concat, shapes);
  if (parts.empty()) return node.builder.reshape(node.input(0), output);
  return node.activate(node.builder.emit(concat, parts));
}

Results pack(const Node& node) {
  const int64_t axis = resolve_axis(node.options.axis, std::ssize(node.shape(0)) + 1);
  std::vector<TensorId> parts;
  parts.reserve(node.input_count());
  for (size_t i = 0; i < node.input_count(); ++i) parts.push_back(insert_axis(node.builder, node.input(i), axis));
  return node.builder.emit(op::Concat{axis}, parts);
}

// The stored value that stands for zero in the output.
double zero_of(const Node& node) {
  const bool quantized = is_quantized(node.declared_output());
  return quantized ? static_cast<double>(encoding_of(node.declared_output()).zero_point) : 0;
}

// Reads an input of `count` pairs, for the axes from `first` on, into the padding of all axes of input 0.
op::Pad read_margins(const Node& node, size_t input, int64_t first, int64_t count) {
  const std::vector<int64_t> pairs = node.integers(input, 2 * count);
  const size_t rank = node.shape(0).size();
  op::Pad pad{std::vector<int64_t>(rank), std::vector<int64_t>(rank)};
  for (int64_t i = 0; i < count; ++i) {
    pad.before[first + i] = pairs[2 * i];
    pad.after[first + i] = pairs[2 * i + 1];
  }
  if (std::any_of(pairs.begin(), pairs.end(), [](int64_t margin) { return margin < 0; })) {
    reject("input {} is {} but must not be negative", input, to_string(pairs));
  }
  return pad;
}

Results pad(const Node& node) {
  op::Pad pad = read_margins(node, 1, 0, std::ssize(node.shape(0)));
  pad.value = zero_of(node);
  const Term x = input_term(node, 0);
  if (!node.has_input(2)) return x.emit(pad).id;
  return pad_with(x, pad.before, pad.after, input_term(node, 2)).id;
}

Results mirror_pad(const Node& node) {
  if (node.options.mirror_mode != 0 && node.options.mirror_mode != 1)
    reject("mode {} is unknown", node.options.mirror_mode);
  GraphBuilder& b = node.builder;
  const Shape input = node.shape(0);
  const op::Pad margins = read_margins(node, 1, 0, std::ssize(input));
  const int64_t skipped = 1 - node.options.mirror_mode;
  TensorId x = node.input(0);
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    std::vector<TensorId> parts;
    if (before > 0) parts.push_back(b.slice(x, axis, before - 1 + skipped, before, -1));
    parts.push_back(x);
    if (after > 0) parts.push_back(b.slice(x, axis, input[axis] - 1 - skipped, after, -1));
    x = b.emit(op::Concat{axis}, parts);
  }
  return x;
}

int64_t divide_exactly(int64_t extent, int64_t block) {
  if (block < 1 || extent % block != 0) reject("an extent of {} does not divide into blocks of {}", extent, block);
  return extent / block;
}

Results depth_to_space(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape in = b.shape(node.input(0, 4));
  const int64_t block = node.options.block_size;
  const int64_t channels = divide_exactly(divide_exactly(in[3], block), block);
  const TensorId split = b.reshape(node.input(0), {in[0], in[1], in[2], block, block * channels});
  return b.reshape(b.transpose(split, {0, 1, 3, 2, 4}), {in[0], in[1] * block, in[2] * block, channels});
}

Results space_to_depth(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape in = b.shape(node.input(0, 4));
  const int64_t block = node.options.block_size;
  const int64_t height = divide_exactly(in[1], block);
  const int64_t width = divide_exactly(in[2], block);
  const TensorId split = b.reshape(node.input(0), {in[0], height, block, width, block * in[3]});
  return b.reshape(b.transpose(split, {0, 1, 3, 2, 4}), {in[0], height, width, block * block * in[3]});
}

// SPACE_TO_BATCH_ND and its inverse take [batch, height, channels] or [batch, height, width, channels]. Both are
// handled as the latter.
struct Blocks {
  int64_t height;
  int64_t width;
  op::Pad margins;
};

Blocks read_blocks(const Node& node) {
  const int64_t axes = std::ssize(node.shape(0)) - 2;
  if (axes != 1 && axes != 2) reject("the input has shape {} but must have rank 3 or 4", to_string(node.shape(0)));
  const std::vector<int64_t> block = node.integers(1, axes);
  return {block[0], axes == 2 ? block[1] : 1, read_margins(node, 2, 1, axes)};
}

Results space_to_batch(const Node& node) {
  GraphBuilder& b = node.builder;
  Blocks block = read_blocks(node);
  block.margins.value = zero_of(node);
  const TensorId padded = b.emit(block.margins, {node.input(0)});
  Shape shape = b.shape(padded);
  const int64_t height = divide_exactly(shape[1], block.height);
  const int64_t width = shape.size() == 4 ? divide_exactly(shape[2], block.width) : 1;
  const TensorId split = b.reshape(padded, {shape[0], height, block.height, width, block.width, shape.back()});
  shape[0] *= block.height * block.width;
  shape[1] = height;
  if (shape.size() == 4) shape[2] = width;
  return b.reshape(b.transpose(split, {2, 4, 0, 1, 3, 5}), shape);
}

Results batch_to_space(const Node& node) {
  GraphBuilder& b = node.builder;
  const Blocks block = read_blocks(node);
  Shape shape = node.shape(0);
  shape[0] = divide_exactly(divide_exactly(shape[0], block.height), block.width);
  const int64_t width = shape.size() == 4 ? shape[2] : 1;
  const TensorId split = b.reshape(node.input(0), {block.height, block.width, shape[0], shape[1], width, shape.back()});
  shape[1] *= block.height;
  shape[2] *= block.width;
  const TensorId uncropped = b.reshape(b.transpose(split, {2, 3, 0, 4, 1, 5}), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] -= block.margins.before[axis] + block.margins.after[axis];
  return b.emit(op::Slice{block.margins.before, std::vector<int64_t>(shape.size(), 1), shape}, {uncropped});
}

constexpr auto kRules = std::to_array<Rule>({
    {"BATCH_TO_SPACE_ND", batch_to_space, Trait::kIgnoresScale},
    {"BROADCAST_TO", broadcast_to, Trait::kIgnoresScale},
    {"CONCATENATION", concatenation},
    {"DEPTH_TO_SPACE", depth_to_space, Trait::kIgnoresScale},
    {"EXPAND_DIMS", expand_dims, Trait::kIgnoresScale},
    {"MIRROR_PAD", mirror_pad, Trait::kIgnoresScale},
    {"PACK", pack, Trait::kIgnoresScale},
    {"PAD", pad, Trait::kIgnoresScale},
    {"PADV2", pad, Trait::kIgnoresScale},
    {"RESHAPE", reshape, Trait::kRearranges},
    {"SPACE_TO_BATCH_ND", space_to_batch, Trait::kIgnoresScale},
    {"SPACE_TO_DEPTH", space_to_depth, Trait::kIgnoresScale},
    {"SQUEEZE", squeeze, Trait::kIgnoresScale},
    {"TILE", tile, Trait::kIgnoresScale},
    {"TRANSPOSE", transpose, Trait::kRearranges},
});

}  // namespace

std::span<const Rule> movement_rules() { return kRules; }

}  // namespace litefuse::lowering

#include "litert/lower/rule.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "graph/infer.h"
#include "litert/lower/storage_types.h"
#include "tensor/elements.h"

namespace litefuse::lowering {

TensorId Node::input(size_t index) const {
  if (!has_input(index)) reject("input {} is missing", index);
  return values_[index];
}

TensorId Node::input(size_t index, int64_t rank) const {
  const TensorId id = input(index);
  if (builder.rank(id) != rank)
    reject("input {} has shape {} but must have rank {}", index, to_string(shape(index)), rank);
  return id;
}

Bytes Node::constant(size_t index) const {
  const std::optional<Bytes>& value = builder.graph.tensors[input(index)].constant;
  if (value) return *value;
  constexpr int64_t kMaxArgumentElements = 64;
  if (element_count(shape(index)) <= kMaxArgumentElements) throw UnknownInput{index};
  reject("input {} is computed at run time, but only a constant is supported", index);
}

std::vector<int64_t> Node::integers(size_t index) const {
  const ElementType type = builder.type(input(index));
  if (is_float(type)) reject("it has {} where it needs integers", name(type));
  std::vector<int64_t> values = to_integers(type, constant(index));
  for (int64_t& value : values) value = std::clamp(value, -kMaxExtent - 1, kMaxExtent + 1);
  return values;
}

std::vector<int64_t> Node::integers(size_t index, int64_t count) const {
  std::vector<int64_t> values = integers(index);
  if (std::ssize(values) != count) reject("input {} has {} values but must have {}", index, values.size(), count);
  return values;
}

ElementType Node::output_type(size_t index) const {
  if (index >= op_.outputs.size()) reject("output {} is missing", index);
  return compute_type(declared_output(index));
}

TensorId Node::activate(TensorId x, int32_t activation) const {
  const auto [lowest, highest] = activation_range(activation);
  if (std::isfinite(lowest)) x = builder.apply_scalar(Function::kMax, x, lowest);
  return std::isfinite(highest) ? builder.apply_scalar(Function::kMin, x, highest) : x;
}

std::pair<float, float> activation_range(int32_t activation) {
  switch (activation) {
    case model::kNone: return {-INFINITY, INFINITY};
    case model::kRelu: return {0, INFINITY};
    case model::kReluN1To1: return {-1, 1};
    case model::kRelu6: return {0, 6};
    default: reject("fused activation {} is not supported", activation);
  }
}

std::vector<int64_t> reduced_axes(const Node& node) {
  const int64_t rank = std::ssize(node.shape(0));
  std::set<int64_t> axes;
  for (const int64_t axis : node.integers(1)) {
    if (rank > 0) axes.insert(resolve_axis(axis, rank));
  }
  return {axes.begin(), axes.end()};
}

Shape reduced_shape(const Node& node) {
  Shape shape = node.shape(0);
  const std::vector<int64_t> axes = reduced_axes(node);
  for (const int64_t axis : axes) shape[axis] = node.options.keep_dims != 0 ? 1 : -1;
  std::erase(shape, -1);
  return shape;
}

TensorId reduce_as_told(const Node& node, Reduction reduction, TensorId x) {
  return node.builder.reshape(node.builder.reduce(reduction, x, reduced_axes(node)), reduced_shape(node));
}

std::string describe_op(const model::Subgraph& subgraph, size_t index) {
  const model::Op& op = subgraph.ops[index];
  if (op.outputs.empty()) return fmt::format("{} (op {})", op.name, index);
  return fmt::format("{} (op {}, \"{}\")", op.name, index, subgraph.tensors[op.outputs[0]].name);
}

}  // namespace litefuse::lowering

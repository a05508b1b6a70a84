#include "lower/rule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/error.h"
#include "graph/infer.h"
#include "lower/constants.h"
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
  return subgraph_.tensors[op_.outputs[index]].type.value_or(ElementType::kF32);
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

TensorId reduce_as_told(const Node& node, Reduction reduction, TensorId x) {
  const Shape input = node.shape(0);
  std::set<int64_t> axes;
  for (const int64_t axis : node.integers(1)) {
    if (!input.empty()) axes.insert(resolve_axis(axis, std::ssize(input)));
  }
  const TensorId reduced = node.builder.reduce(reduction, x, {axes.begin(), axes.end()});
  if (node.options.keep_dims != 0) return reduced;
  Shape kept;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    if (!axes.contains(axis)) kept.push_back(input[axis]);
  }
  return node.builder.reshape(reduced, kept);
}

TensorId divide_rounding(GraphBuilder& b, TensorId x, TensorId divisor) {
  const TensorId half = b.apply_scalar(Function::kDiv, divisor, 2);
  return b.apply(Function::kDiv, b.apply(Function::kAdd, x, b.apply(Function::kMul, b.apply(Function::kSign, x), half)),
                 divisor);
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

const Rule* find_rule(const model::Op& op, bool quantized) {
  const auto find_in = [&](std::initializer_list<std::span<const Rule>> tables) -> const Rule* {
    for (const auto rules : tables) {
      for (const Rule& rule : rules) {
        if (rule.name == op.name && (rule.trait == Trait::kCustom) == op.is_custom) return &rule;
      }
    }
    return nullptr;
  };
  const Rule* plain =
      find_in({layer_rules(), arithmetic_rules(), movement_rules(), slice_rules(), constant_rules(), index_rules()});
  if (!quantized) return plain;
  if (const Rule* special = find_in({quantized_rules(), quantized_layer_rules()})) return special;
  constexpr std::array kServeBoth = {Trait::kIgnoresScale, Trait::kRearranges, Trait::kReadsShape};
  return plain != nullptr && std::ranges::count(kServeBoth, plain->trait) > 0 ? plain : nullptr;
}

bool works_on_quantized(const model::Subgraph& subgraph, const model::Op& op, const std::function<bool(int)>& known) {
  const auto is_quantized_at = [&](int index) {
    return index != model::kAbsent && is_quantized(subgraph.tensors[index]);
  };
  const auto is_computed = [&](int index) { return index != model::kAbsent && !known(index); };
  if (std::ranges::any_of(op.inputs, [&](int index) { return is_quantized_at(index) && is_computed(index); }))
    return true;
  return std::ranges::any_of(op.inputs, is_computed) && std::ranges::any_of(op.outputs, is_quantized_at);
}

std::string describe_op(const model::Subgraph& subgraph, size_t index) {
  const model::Op& op = subgraph.ops[index];
  if (op.outputs.empty()) return fmt::format("{} (op {})", op.name, index);
  return fmt::format("{} (op {}, \"{}\")", op.name, index, subgraph.tensors[op.outputs[0]].name);
}

}  // namespace litefuse::lowering

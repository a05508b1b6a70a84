#include "graph/small_integers.h"

#include <algorithm>
#include <cmath>

namespace litefuse {
namespace {

constexpr float kMaxExactFp16 = 2048;

using Bounds = IntegerBounds;

Bounds bounds_of(const Bytes& constant) {
  Bounds bounds{INFINITY, -INFINITY};
  const bool has_fraction = constant.any_piece([&](const Bytes& piece) {
    for (const float value : piece.as<float>()) {
      if (value != std::trunc(value)) return true;
      bounds = {std::min(bounds.lowest, value), std::max(bounds.highest, value)};
    }
    return false;
  });
  return has_fraction ? Bounds{} : bounds;
}

Bounds bounds_of(ElementType integers) {
  constexpr float kAny = 0x1p63F;
  if (is_float(integers)) return {};
  if (integers == ElementType::kI8) return {INT8_MIN, INT8_MAX};
  return byte_size(integers) == 1 ? Bounds{0, UINT8_MAX} : Bounds{-kAny, kAny};
}

Bounds bounds_of(const Graph& graph, const Op& op, const std::vector<Bounds>& bounds) {
  const Bounds& x = bounds[op.inputs.front()];
  const Bounds& y = bounds[op.inputs.back()];
  // Without scales, the codes are the values.
  if (op.as<op::Dequantize>() != nullptr) return op.inputs.size() == 1 ? bounds_of(ElementType::kI8) : Bounds{};
  if (op.as<op::Widen>() != nullptr) return bounds_of(ElementType::kU8);
  const auto* elementwise = op.as<op::Elementwise>();
  if (elementwise == nullptr) {
    const bool only_moves = op.as<op::Reshape>() != nullptr || op.as<op::Transpose>() != nullptr ||
                            op.as<op::Slice>() != nullptr || op.as<op::Unfold>() != nullptr;
    return only_moves ? x : Bounds{};
  }
  if (elementwise->function == Function::kCast) return bounds_of(graph.tensors[op.inputs[0]].type);
  if (!x.is_known() || !y.is_known()) return {};
  switch (elementwise->function) {
    case Function::kAdd: return {x.lowest + y.lowest, x.highest + y.highest};
    case Function::kSub: return {x.lowest - y.highest, x.highest - y.lowest};
    case Function::kMin: return {std::min(x.lowest, y.lowest), std::min(x.highest, y.highest)};
    case Function::kMax: return {std::max(x.lowest, y.lowest), std::max(x.highest, y.highest)};
    default: return {};
  }
}

}  // namespace

std::vector<IntegerBounds> find_integer_bounds(const Graph& graph) {
  std::vector<Bounds> bounds(graph.tensors.size());
  for (const Op& op : graph.ops) {
    const Tensor& other = graph.tensors[op.inputs.back()];
    if (other.constant && other.type == ElementType::kF32 && bounds[op.inputs[0]].is_known())
      bounds[op.inputs.back()] = bounds_of(*other.constant);
    if (is_float(graph.tensors[op.output].type)) bounds[op.output] = bounds_of(graph, op, bounds);
  }
  return bounds;
}

std::vector<bool> find_small_integers(const Graph& graph) {
  std::vector<bool> small;
  small.reserve(graph.tensors.size());
  for (const Bounds& known : find_integer_bounds(graph))
    small.push_back(known.lie_within(-kMaxExactFp16, kMaxExactFp16));
  return small;
}

}  // namespace litefuse

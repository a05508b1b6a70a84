#include "graph/types.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/names.h"

namespace litefuse {
namespace {

using Types = std::span<const ElementType>;
using enum Function;

constexpr std::array kOnAnyType = {kCast, kMin, kMax, kEqual, kLess, kLessEqual, kSelect};
constexpr std::array kOnAnyNumber = {
    kAbs, kNeg, kSquare, kSign, kBitcast, kAdd, kSub, kMul, kDiv, kPow, kSquaredDifference, kFloorDiv, kFloorMod};
constexpr std::array kOnIntegers = {kXor, kShiftRight, kRescale};

ElementType common_type(Types inputs) {
  for (const ElementType type : inputs) {
    if (type != inputs[0]) reject("the inputs have different types, {} and {}", name(inputs[0]), name(type));
  }
  return inputs[0];
}

bool takes(Function function, ElementType type) {
  if (std::ranges::count(kOnAnyType, function) > 0) return true;
  if (type == ElementType::kBool) return false;
  if (std::ranges::count(kOnAnyNumber, function) > 0) return true;
  if (function == kScaleDown || function == kScaleDownTwice) return type == ElementType::kI64;
  if (function == kRescale) return type == ElementType::kI32;
  return (std::ranges::count(kOnIntegers, function) > 0) != is_float(type);
}

ElementType elementwise_type(const op::Elementwise& op, Types inputs) {
  const bool selects = op.function == kSelect;
  if (selects && inputs[0] != ElementType::kBool) reject("the condition is {} but must be bool", name(inputs[0]));
  const ElementType type = common_type(inputs.subspan(selects ? 1 : 0));
  if (!takes(op.function, type)) reject("{} of {} is not supported", name(op), name(type));
  if (op.function == kBitcast && (byte_size(type) != 4 || byte_size(op.type) != 4)) {
    reject("only 32-bit types can be reinterpreted, not {} as {}", name(type), name(op.type));
  }
  if (op.function == kCast || op.function == kBitcast) return op.type;
  return op.function == kEqual || op.function == kLess || op.function == kLessEqual ? ElementType::kBool : type;
}

bool is_wide_integer(ElementType type) { return type == ElementType::kI32 || type == ElementType::kI64; }

}  // namespace

ElementType infer_type(const op::Attributes& attributes, Types inputs) {
  if (const auto* elementwise = std::get_if<op::Elementwise>(&attributes))
    return elementwise_type(*elementwise, inputs);
  if (is_any_of<op::Gather>(attributes)) {
    if (inputs[1] != ElementType::kI32) reject("the indices are {} but must be int32", name(inputs[1]));
    return inputs[0];
  }
  const bool has_integer_indices = is_any_of<op::Unpool>(attributes) && inputs[1] == ElementType::kI32;
  const ElementType type = has_integer_indices ? inputs[0] : common_type(inputs);
  const auto* reduce = std::get_if<op::Reduce>(&attributes);
  const bool takes_it =
      is_float(type) || (reduce != nullptr && reduce->reduction != Reduction::kMean && is_wide_integer(type)) ||
      is_any_of<op::Reshape, op::Transpose, op::Slice, op::Pad, op::Broadcast, op::Concat>(attributes);
  if (!takes_it) reject("{} of {} is not supported", name(attributes), name(type));
  const auto* index = std::get_if<op::PoolIndex>(&attributes);
  return index != nullptr ? index->type : type;
}

}  // namespace litefuse

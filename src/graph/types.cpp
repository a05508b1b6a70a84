#include "graph/types.h"

#include <algorithm>
#include <array>
#include <vector>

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

ElementType special_type(const op::Elementwise& op, Types inputs) {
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

ElementType expect(const char* what, ElementType type, ElementType wanted) {
  if (type != wanted) reject("the {} are {} but must be {}", what, name(type), name(wanted));
  return type;
}

ElementType floats(const op::Attributes& attributes, Types inputs) {
  const ElementType type = common_type(inputs);
  if (!is_float(type)) reject("{} of {} is not supported", name(attributes), name(type));
  return type;
}

ElementType special_type(const op::Reduce& op, Types inputs) {
  const bool is_wide_integer = inputs[0] == ElementType::kI32 || inputs[0] == ElementType::kI64;
  return is_wide_integer && op.reduction != Reduction::kMean ? inputs[0] : floats(op, inputs);
}

ElementType special_type(const op::PoolIndex& op, Types inputs) {
  floats(op, inputs);
  return op.type;
}

ElementType special_type(const op::Unpool& op, Types inputs) {
  return floats(op, inputs[1] == ElementType::kI32 ? inputs.first(1) : inputs);
}

ElementType special_type(const op::Gather& /*op*/, Types inputs) {
  expect("indices", inputs[1], ElementType::kI32);
  return inputs[0];
}

ElementType special_type(const op::Widen& /*op*/, Types inputs) {
  expect("input", inputs[0], ElementType::kU8);
  return ElementType::kF32;
}

ElementType special_type(const op::Dequantize& /*op*/, Types inputs) {
  expect("words", inputs[0], ElementType::kI32);
  for (const ElementType type : inputs.subspan(1)) expect("scales and zero points", type, ElementType::kF32);
  return ElementType::kF32;
}

ElementType special_type(const op::UpdateSlice& /*op*/, Types inputs) {
  expect("coordinates", inputs[2], ElementType::kI32);
  return common_type(inputs.first(2));
}

ElementType special_type(const op::Attention& op, Types inputs) {
  const ElementType type = floats(op, inputs.first(3));
  for (const op::ScoreStep& step : op.steps) {
    std::vector<ElementType> arguments;
    arguments.reserve(step.arguments.size());
    for (const int i : step.arguments) arguments.push_back(i == op::ScoreStep::kScore ? type : inputs[i]);
    expect("scores", special_type(op::Elementwise{step.function}, arguments), type);
  }
  return type;
}

ElementType special_type(const op::PartialAttention& op, Types inputs) { return special_type(op.attention, inputs); }

ElementType special_type(const op::Recurrence& /*op*/, Types /*inputs*/) { return ElementType::kF32; }

}  // namespace

ElementType infer_type(const op::Attributes& attributes, Types inputs) {
  const auto infer = [&]<typename Kind>(const Kind& op) {
    if constexpr (Kind::kTraits.types == op::Types::kSpecial) {
      return special_type(op, inputs);
    } else {
      return Kind::kTraits.types == op::Types::kFloats ? floats(attributes, inputs) : common_type(inputs);
    }
  };
  return std::visit(infer, attributes);
}

}  // namespace litefuse

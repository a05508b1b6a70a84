#pragma once

#include <algorithm>
#include <array>

#include "graph/graph.h"
#include "tensor/winograd.h"

namespace litefuse::compiler {

inline bool is_view(const Op& op) { return op.traits().form == op::Form::kView; }

inline bool is_contraction(const Op& op) { return op.traits().is_contraction; }

// Whether the op is discontinuous, so that rounding an input can change its result outright.
inline bool compares(const Op& op) {
  const auto* elementwise = op.as<op::Elementwise>();
  if (elementwise == nullptr) return false;
  using enum Function;
  constexpr std::array kAbrupt = {kEqual, kLess, kLessEqual, kCast, kBitcast, kRoundAway, kFloorDiv, kFloorMod};
  return std::ranges::count(kAbrupt, elementwise->function) > 0;
}

inline int64_t tap_count(const std::vector<WindowAxis>& window) {
  int64_t taps = 1;
  for (const WindowAxis& axis : window) taps *= axis.size;
  return taps;
}

// Null unless the op is Attention or PartialAttention.
inline const op::Attention* attention_of(const Op& op) {
  const auto* partial = op.as<op::PartialAttention>();
  return partial != nullptr ? &partial->attention : op.as<op::Attention>();
}

// Its strategy makes a kernel that ends in it, and writes a buffer.
inline bool has_own_kernel(const Op& op) { return attention_of(op) != nullptr || op.as<op::Recurrence>() != nullptr; }

inline bool is_winograd_transform(const Op& op) {
  return op.as<op::WinogradInput>() != nullptr || op.as<op::WinogradOutput>() != nullptr;
}

// The outputs that one thread must compute together, along each axis of a Winograd transform's result.
inline Shape winograd_patch(const Op& op) {
  if (op.as<op::WinogradInput>() != nullptr) return {winograd::kPoints * winograd::kPoints, 1, 1, 1, 1};
  return {1, winograd::kOutputs, winograd::kOutputs, 1};
}

// Needs a loop or a block of outputs, and so a stage of its own in a kernel. Every other op is an expression.
inline bool is_anchor(const Op& op) {
  constexpr int64_t kMaxTapsInAnExpression = 9;
  if (const auto* pool = op.as<op::Pool>()) return tap_count(pool->window) > kMaxTapsInAnExpression;
  return op.traits().form == op::Form::kAnchor;
}

}  // namespace litefuse::compiler

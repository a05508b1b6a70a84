#include "kernels/gemm/tf32_split.h"

#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

namespace litefuse::kernels {
namespace {

constexpr float kLowScale = 1024;
constexpr int32_t kHalfUnit = 0x1000;  // Of TF32's last place, in a float's bits.
constexpr int32_t kKeptBits = -2 * kHalfUnit;
constexpr float kRoundsToInfinity = 0x1.FFEp127F;

Value with_bits(const Value& x, ir::Op op, int32_t operand) {
  return bitcast(apply(op, {bitcast(x, ElementType::kI32), Value::integer(operand)}), ElementType::kF32);
}

Value truncated(const Value& x) { return with_bits(x, ir::Op::kAnd, kKeptBits); }

// The tensor core's truncation completes the rounding. If x is not finite, the result has no meaning; see join_tf32.
Value low_part(const Value& x, const Value& high) { return with_bits((x - high) * kLowScale, ir::Op::kAdd, kHalfUnit); }

}  // namespace

std::pair<Value, Value> split_tf32_truncating(const Value& x) { return {x, low_part(x, truncated(x))}; }

std::pair<Value, Value> split_tf32_rounding(const Value& x) {
  const Value can_round = apply(ir::Op::kAbs, {x}) < kRoundsToInfinity;
  const Value high = truncated(select(can_round, with_bits(x, ir::Op::kAdd, kHalfUnit), x));
  return {high, low_part(x, high)};
}

void split_tf32_rounding(std::span<float> values, std::span<float> lows) {
  const auto shorten = [](float x) {
    const int32_t rounding = std::abs(x) < kRoundsToInfinity ? kHalfUnit : 0;
    return std::bit_cast<float>((std::bit_cast<int32_t>(x) + rounding) & kKeptBits);
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const float high = shorten(values[i]);
    lows[i] = shorten((values[i] - high) * kLowScale);
    values[i] = high;
  }
}

void split_tf32_tile(std::vector<TileWrite>& writes, int64_t distance) {
  std::vector<TileWrite> parts;
  for (TileWrite& highs : writes) {
    TileWrite lows = highs;
    lows.address = lows.address + distance;
    for (size_t i = 0; i < lows.lanes.size(); ++i)
      std::tie(highs.lanes[i], lows.lanes[i]) = split_tf32_rounding(lows.lanes[i]);
    parts.insert(parts.end(), {std::move(highs), std::move(lows)});
  }
  writes = std::move(parts);
}

// An infinite operand spoils the corrections, with infinity times zero or with the wrong sign. The high parts' sum
// then has the infinity or the NaN that FMA would give.
Value join_tf32(const Value& high, const Value& corrections) {
  const Value is_finite = apply(ir::Op::kAbs, {corrections}) < std::numeric_limits<float>::infinity();
  return select(is_finite, fma(corrections, 1 / kLowScale, high), high);
}

}  // namespace litefuse::kernels

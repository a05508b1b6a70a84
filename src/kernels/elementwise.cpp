#include "kernels/elementwise.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "kernels/division.h"
#include "kernels/integer_elementwise.h"

namespace litefuse::kernels {
namespace {

using ir::Op;

Value sigmoid(const Value& x) {
  const Value decay = apply(Op::kFastExp2, {x * -std::numbers::log2e_v<float>});
  return apply(Op::kFastReciprocal, {decay + 1.0F});
}

// 0.5 * (1 + tanh(u)) is sigmoid(2 * u).
Value gelu_tanh(const Value& x) {
  const float scale = 2 * std::sqrt(2 / std::numbers::pi_v<float>);
  return x * sigmoid(x * fma(x * x, scale * 0.044715F, scale));
}

Value gelu(const Value& x) { return x * fma(apply(Op::kErf, {x * (1 / std::numbers::sqrt2_v<float>)}), 0.5F, 0.5F); }

// x * sigmoid(an odd polynomial), within 2.6e-5 of GELU: a twentieth of fp16's step at 1. The polynomial turns back
// beyond the bound, where the sigmoid has long saturated.
Value gelu_for_fp16(const Value& x) {
  const Value square = min(x * x, 50.0F);
  const Value exponent = x * fma(fma(square, 1.01426404e-3F, -0.10677573F), square, -2.30112133F);
  return x * apply(Op::kFastReciprocal, {apply(Op::kFastExp2, {exponent}) + 1.0F});
}

Value basic(Op op, const Value& x, const Value& y, Accuracy accuracy) {
  if (accuracy != Accuracy::kHalfArithmetic) return apply(op, {x, y});
  return cast(apply(op, {cast(x, ElementType::kF16), cast(y, ElementType::kF16)}), ElementType::kF32);
}

Value power(const Value& x, const Value& y) {
  if (y.is(2)) return x * x;
  return y.is(3) ? x * x * x : apply(Op::kPow, {x, y});
}

Value sign(const Value& x) { return select(0.0F < x, 1.0F, select(x < 0.0F, -1.0F, apply(Op::kAbs, {x}))); }

Value round_away(const Value& x) {
  const Value size = apply(Op::kAbs, {x});
  const Value whole = apply(Op::kFloor, {size});
  return select(size - whole < 0.5F, whole, whole + 1.0F) * sign(x);
}

// Both roundings use arithmetic alone, since a driver may drop a conversion to a narrow type and back.
Value round_to_fp16(const Value& x) {
  constexpr int kFractionBits = 10;
  const auto power_of_two = [](const Value& biased) {
    return bitcast(apply(Op::kShiftLeft, {biased, Value::integer(23)}), ElementType::kF32);
  };
  const Value exponent = apply(Op::kShiftRight, {bitcast(apply(Op::kAbs, {x}), ElementType::kI32), Value::integer(23)});
  const Value ulp =
      min(max(exponent, Value::integer(127 - 14)), Value::integer(127 + 16)) - Value::integer(kFractionBits);
  const Value rounded = apply(Op::kRound, {x * power_of_two(Value::integer(254) - ulp)}) * power_of_two(ulp);
  return select(65504.0F < apply(Op::kAbs, {rounded}), rounded * std::numeric_limits<float>::infinity(), rounded);
}

Value round_to_bf16(const Value& x) {
  const auto high_half = [](const Value& word) { return apply(Op::kShiftRight, {word, Value::integer(16)}); };
  const Value bits = bitcast(x, ElementType::kI32);
  const Value is_odd = high_half(bits) - apply(Op::kShiftRight, {bits, Value::integer(17)}) * Value::integer(2);
  const Value rounded = apply(Op::kShiftLeft, {high_half(bits + is_odd + Value::integer(0x7FFF)), Value::integer(16)});
  return select(equal(x, x), bitcast(rounded, ElementType::kF32), std::numeric_limits<float>::quiet_NaN());
}

// The series of the arc tangent, on [-tan(pi / 8), tan(pi / 8)], from the term of this odd power on.
Value arc_tangent_series(const Value& square, int power) {
  constexpr int kLastPower = 17;
  const float coefficient = (power % 4 == 1 ? 1.0F : -1.0F) / static_cast<float>(power);
  return power == kLastPower ? Value(coefficient) : fma(arc_tangent_series(square, power + 2), square, coefficient);
}

Value has_sign_bit(const Value& x) { return bitcast(x, ElementType::kI32) < Value::integer(0); }

// As C's, also for signed zeros and infinities.
Value arc_tangent(const Value& y, const Value& x) {
  constexpr float kPi = std::numbers::pi_v<float>;
  const Value rise = apply(Op::kAbs, {y});
  const Value run = apply(Op::kAbs, {x});
  const Value is_steep = run < rise;
  const Value slope = select(equal(rise, run), sign(rise), select(is_steep, run, rise) / select(is_steep, rise, run));
  const Value is_far = std::numbers::sqrt2_v<float> - 1 < slope;
  const Value near = select(is_far, (slope - 1.0F) / (slope + 1.0F), slope);
  const Value octant = fma(near, arc_tangent_series(near * near, 1), select(is_far, kPi / 4, 0.0F));
  const Value quadrant = select(is_steep, kPi / 2 - octant, octant);
  const Value half = select(has_sign_bit(x), kPi - quadrant, quadrant);
  return select(has_sign_bit(y), apply(Op::kNeg, {half}), half);
}

Value on_floats(Function function, const Values& inputs, Accuracy accuracy, const Arithmetic& arithmetic) {
  const Value& x = inputs.front();
  const Value& y = inputs.back();
  switch (function) {
    case Function::kAbs: return apply(Op::kAbs, {x});
    case Function::kNeg: return apply(Op::kNeg, {x});
    case Function::kSquare: return x * x;
    case Function::kSqrt: return apply(Op::kSqrt, {x});
    case Function::kRsqrt: return apply(Op::kRsqrt, {x});
    case Function::kExp: return apply(Op::kExp, {x});
    case Function::kLog: return apply(Op::kLog, {x});
    case Function::kSin: return apply(Op::kSin, {x});
    case Function::kCos: return apply(Op::kCos, {x});
    case Function::kFloor: return apply(Op::kFloor, {x});
    case Function::kCeil: return apply(Op::kCeil, {x});
    case Function::kRound: return apply(Op::kRound, {x});
    case Function::kTanh: return apply(Op::kTanh, {x});
    case Function::kSigmoid: return sigmoid(x);
    case Function::kHardSwish: return x * min(max(fma(x, 1.0F / 6, 0.5F), 0.0F), 1.0F);
    case Function::kElu: return select(x < 0.0F, apply(Op::kExp, {x}) - 1.0F, x);
    case Function::kGelu: return accuracy == Accuracy::kFloat ? gelu(x) : gelu_for_fp16(x);
    case Function::kGeluTanh: return gelu_tanh(x);
    case Function::kAdd: return basic(Op::kAdd, x, y, accuracy);
    case Function::kSub: return basic(Op::kSub, x, y, accuracy);
    case Function::kMul: return basic(Op::kMul, x, y, accuracy);
    case Function::kDiv:
      return accuracy != Accuracy::kFloat ? x * apply(Op::kFastReciprocal, {y}) : divide(x, y, arithmetic);
    case Function::kMin: return min(x, y);
    case Function::kMax: return max(x, y);
    case Function::kPow: return power(x, y);
    case Function::kAtan2: return arc_tangent(x, y);
    case Function::kSquaredDifference: return (x - y) * (x - y);
    case Function::kPrelu: return select(x < 0.0F, x * y, x);
    case Function::kRoundAway: return round_away(x);
    case Function::kRoundToFp16: return round_to_fp16(x);
    case Function::kRoundToBf16: return round_to_bf16(x);
    case Function::kSign: return sign(x);
    case Function::kFloorDiv: return floor_divide(x, y, arithmetic);
    case Function::kFloorMod: return floor_mod(x, y);
    case Function::kEqual: return equal(x, y);
    case Function::kLess: return x < y;
    case Function::kLessEqual: return apply(Op::kLessEqual, {x, y});
    default: internal_error("a function has no kernel for floats");
  }
}

}  // namespace

Value evaluate(Function function, const Values& inputs, ElementType input_type, ElementType output_type,
               Accuracy accuracy, const Arithmetic& arithmetic) {
  if (function == Function::kSelect) return select(inputs[0], inputs[1], inputs[2]);
  if (function == Function::kCast) return convert(inputs[0], output_type);
  if (function == Function::kBitcast) return bitcast(inputs[0], output_type);
  return is_float(input_type) ? on_floats(function, inputs, accuracy, arithmetic)
                              : evaluate_on_integers(function, inputs, input_type);
}

int instruction_count(Function function) {
  switch (function) {
    case Function::kFloorMod: return 110;  // Of floats, which it computes exactly on integers.
    case Function::kPow:
    case Function::kAtan2:
    case Function::kSin:
    case Function::kCos:
    case Function::kLog:
    case Function::kGelu: return 24;
    case Function::kRescale:
    case Function::kFloorDiv:
    case Function::kTanh:
    case Function::kElu:
    case Function::kGeluTanh: return 12;
    case Function::kScaleDownTwice:
    case Function::kRoundToFp16:
    case Function::kRoundToBf16:
    case Function::kSqrt:
    case Function::kExp:
    case Function::kSigmoid: return 7;
    case Function::kDiv:
    case Function::kRsqrt: return 4;
    case Function::kScaleDown:
    case Function::kHardSwish:
    case Function::kSquaredDifference:
    case Function::kPrelu: return 2;
    default: return 1;
  }
}

}  // namespace litefuse::kernels

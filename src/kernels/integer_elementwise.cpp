#include "kernels/integer_elementwise.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace litefuse::kernels {
namespace {

using ir::Op;

Value like(const Value& other, int64_t constant) {
  return Value::of(other.type().element, static_cast<double>(constant));
}

Value shift_right(const Value& x, const Value& count) { return apply(Op::kShiftRight, {x, count}); }
Value shift_left(const Value& x, const Value& count) { return apply(Op::kShiftLeft, {x, count}); }

// Wraps to the range of `type`, since 8- and 16-bit integers live in 32-bit registers.
Value wrap(const Value& x, ElementType type) {
  const int64_t bits = 8 * byte_size(type);
  if (bits >= 32) return x;
  if (type == ElementType::kU8) return x - shift_left(shift_right(x, like(x, bits)), like(x, bits));
  return shift_right(shift_left(x, like(x, 32 - bits)), like(x, 32 - bits));
}

// Processors trap on a division by zero, which lowering reports, and on that of the lowest integer by -1.
Value divide(const Value& x, const Value& y) {
  if (y.is_constant() && y.constant() > 0) return x / y;
  const Value negates = equal(y, like(y, -1));
  const Value safe = select(apply(Op::kOr, {negates, equal(y, like(y, 0))}), like(y, 1), y);
  return select(negates, apply(Op::kNeg, {x}), x / safe);
}

Value floor_divide(const Value& x, const Value& y) {
  const Value quotient = divide(x, y);
  const Value rest = x - quotient * y;
  const Value zero = like(x, 0);
  const Value overshoots = select(y < zero, zero < rest, rest < zero && zero < y);
  return quotient - select(overshoots, like(x, 1), zero);
}

// By squaring, over the lower 31 bits of the exponent. Lowering reports a negative one.
Value power(const Value& x, const Value& y) {
  const Value one = like(x, 1);
  std::vector<Value> squares = {x};
  std::vector<Value> products = {one};
  const Value exponent = max(y, like(y, 0));
  for (int64_t bit = 0; bit < 31 && !(y.is_constant() && y.constant() < std::ldexp(1, static_cast<int>(bit))); ++bit) {
    const Value upper = shift_left(shift_right(exponent, like(y, bit + 1)), one);
    const Value is_clear = equal(shift_right(exponent, like(y, bit)), upper);
    products.push_back(products.back() * select(is_clear, one, squares.back()));
    squares.push_back(squares.back() * squares.back());
  }
  return products.back();
}

// x / 2^(bits + 1), with ties away from zero. The last bit is halved apart, so that nothing overflows.
Value halve_rounding(const Value& x, const Value& bits) {
  const Value twice = shift_right(x + shift_right(x, like(x, 31)), bits);
  return twice - shift_right(twice, like(x, 1));
}

// See fixed_point::rescale.
Value rescale(const Value& x, const Value& mantissa, const Value& shift) {
  constexpr ElementType kWide = ElementType::kI64;
  const auto part = [&](int64_t sign, int64_t limit) {
    if (shift.is_constant())
      return like(x, std::clamp<int64_t>(sign * static_cast<int64_t>(shift.constant()), 0, limit));
    return min(max(shift * like(x, sign), like(x, 0)), like(x, limit));
  };
  const Value left = part(1, 31);
  const Value product = cast(left.is(0) ? x : shift_left(x, left), kWide) * cast(mantissa, kWide);
  const Value high = cast(shift_right(product + like(product, int64_t{1} << 30), like(product, 31)), ElementType::kI32);
  const Value right = part(-1, 32);
  if (right.is(0)) return high;
  const Value all_but_one =
      right.is_constant() ? Value::of(ElementType::kI32, right.constant() - 1) : max(right - like(x, 1), like(x, 0));
  const Value rounded = halve_rounding(high, all_but_one);
  return right.is_constant() ? rounded : select(like(x, 0) < right, rounded, high);
}

Value scale_down(const Value& x, const Value& factor, const Value& offset, bool twice) {
  const auto low_word = [](const Value& wide) { return cast(wide, ElementType::kI32); };
  const auto high_word = [&](const Value& wide) { return low_word(shift_right(wide, like(wide, 32))); };
  const Value product = cast(low_word(x), ElementType::kI64) * cast(low_word(factor), ElementType::kI64);
  const Value sum = product + offset;
  return cast(twice ? halve_rounding(low_word(shift_right(sum, like(sum, 31))), high_word(factor))
                    : shift_right(high_word(sum), high_word(factor)),
              ElementType::kI64);
}

Value arithmetic(Function function, const Values& inputs) {
  const Value& x = inputs.front();
  const Value& y = inputs.back();
  switch (function) {
    case Function::kAbs: return max(x, apply(Op::kNeg, {x}));
    case Function::kNeg: return apply(Op::kNeg, {x});
    case Function::kSign: return min(max(x, like(x, -1)), like(x, 1));
    case Function::kSquare: return x * x;
    case Function::kAdd: return x + y;
    case Function::kSub: return x - y;
    case Function::kMul: return x * y;
    case Function::kSquaredDifference: return (x - y) * (x - y);
    case Function::kDiv: return divide(x, y);
    case Function::kFloorDiv: return floor_divide(x, y);
    case Function::kFloorMod: return select(equal(y, like(y, 0)), like(y, 0), x - floor_divide(x, y) * y);
    case Function::kPow: return power(x, y);
    case Function::kXor: return apply(Op::kXor, {x, y});
    case Function::kShiftRight:
      return shift_right(x, min(max(y, like(y, 0)), like(y, 8 * byte_size(y.type().element) - 1)));
    case Function::kScaleDown: return scale_down(x, inputs[1], y, false);
    case Function::kScaleDownTwice: return scale_down(x, inputs[1], y, true);
    case Function::kRescale: return rescale(x, inputs[1], y);
    default: internal_error("a function has no kernel for integers");
  }
}

}  // namespace

Value convert(const Value& value, ElementType to) {
  const ElementType from = value.type().element;
  if (from == ElementType::kBool && to != from) {
    return select(value, Value::of(ir::register_type(to), 1), Value::of(ir::register_type(to), 0));
  }
  if (to == ElementType::kBool) return to == from ? value : apply(Op::kNot, {equal(value, like(value, 0))});
  const Value converted = cast(value, ir::register_type(to));
  return is_float(to) ? converted : wrap(converted, to);
}

Value evaluate_on_integers(Function function, const Values& inputs, ElementType type) {
  const bool logical = type == ElementType::kBool;
  const Value x = logical ? convert(inputs.front(), ElementType::kI32) : inputs.front();
  const Value y = logical ? convert(inputs.back(), ElementType::kI32) : inputs.back();
  switch (function) {
    case Function::kEqual: return equal(x, y);
    case Function::kLess: return x < y;
    case Function::kLessEqual: return apply(Op::kLessEqual, {x, y});
    case Function::kMin: return logical ? inputs.front() && inputs.back() : min(x, y);
    case Function::kMax: return logical ? apply(Op::kOr, {inputs.front(), inputs.back()}) : max(x, y);
    default: return wrap(arithmetic(function, inputs), type);
  }
}

}  // namespace litefuse::kernels

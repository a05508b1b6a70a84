#include "ir/legalize/word_pair.h"

#include <cmath>

namespace litefuse::ir {
namespace {

using enum ElementType;

Scalar number(Scalar beside, int32_t value) { return beside.rewriter->integer(value); }
Scalar sign_of(Scalar word) { return word >> 31; }
Scalar is_negative(const WordPair& a) { return a.high < number(a.high, 0); }
Scalar one_if(Scalar condition) { return select(condition, number(condition, 1), number(condition, 0)); }

Scalar unsigned_less(Scalar a, Scalar b) {
  const Scalar top = number(a, INT32_MIN);
  const Scalar left = a ^ top;
  return left < (b ^ top);
}

Scalar unsigned_shift_right(Scalar a, Scalar bits) {
  return (a >> bits) - ((sign_of(a) << (number(a, 31) - bits)) << 1);
}

// The upper word of the signed product, from 16-bit digits. No partial sum overflows.
Scalar multiply_high(Scalar a, Scalar b) {
  const Scalar a_low = low_bits(a, 16);
  const Scalar b_low = low_bits(b, 16);
  const Scalar a_high = a >> 16;
  const Scalar b_high = b >> 16;
  const Scalar first = a_high * b_low + unsigned_shift_right(a_low * b_low, number(a, 16));
  const Scalar second = a_low * b_high + low_bits(first, 16);
  return a_high * b_high + (first >> 16) + (second >> 16);
}

// What the high word is worth when the low one is read as signed.
Scalar signed_high(const WordPair& a) { return a.is_narrow ? number(a.low, 0) : a.high - sign_of(a.low); }

// Chooses between the results of a shift by less than a word, and by more.
WordPair by_distance(Scalar bits, const WordPair& near, const WordPair& far) {
  if (const std::optional<int32_t> known = bits.rewriter->known(bits)) return *known < 32 ? near : far;
  return select(bits < number(bits, 32), near, far);
}

// Long division, a bit at a time. The dividend leaves `quotient` at the top as the result enters at the bottom.
WordPair divide_unsigned(const WordPair& dividend, const WordPair& divisor) {
  const Scalar zero = number(dividend.low, 0);
  const Scalar one = number(zero, 1);
  const WordPair quotient = declare(dividend);
  const WordPair remainder = declare({zero, zero});
  zero.rewriter->loop(64, [&] {
    const WordPair bits = read(quotient);
    WordPair rest = read(remainder) << one;
    rest.low = rest.low - sign_of(bits.high);
    const WordPair reduced = rest - divisor;
    const Scalar is_short = is_negative(reduced);
    const WordPair shifted = bits << one;
    assign(remainder, select(is_short, rest, reduced));
    assign(quotient, {shifted.low + select(is_short, zero, one), shifted.high});
  });
  return read(quotient);
}

}  // namespace

WordPair widen(Scalar word) { return {word, sign_of(word), true}; }

WordPair operator+(const WordPair& a, const WordPair& b) {
  const Scalar low = a.low + b.low;
  return {low, a.high + b.high + one_if(unsigned_less(low, a.low))};
}

WordPair operator-(const WordPair& a, const WordPair& b) {
  return {a.low - b.low, a.high - b.high - one_if(unsigned_less(a.low, b.low))};
}

WordPair operator-(const WordPair& a) { return widen(number(a.low, 0)) - a; }

WordPair operator*(const WordPair& a, const WordPair& b) {
  return {a.low * b.low, multiply_high(a.low, b.low) + a.low * signed_high(b) + b.low * signed_high(a)};
}

WordPair operator/(const WordPair& a, const WordPair& b) {
  const WordPair dividend = magnitude(a);
  const WordPair quotient = divide_unsigned(dividend, magnitude(b));
  const WordPair negated = -quotient;
  return select((a.high ^ b.high) < number(a.low, 0), negated, quotient);
}

WordPair operator<<(const WordPair& a, Scalar bits) {
  const Scalar within = low_bits(bits, 5);
  const Scalar low = a.low << within;
  const Scalar carried = unsigned_shift_right(a.low, number(bits, 1)) >> (number(bits, 31) - within);
  const WordPair near = {low, (a.high << within) + carried};
  return by_distance(bits, near, {number(bits, 0), low});
}

WordPair operator>>(const WordPair& a, Scalar bits) {
  const Scalar within = low_bits(bits, 5);
  const Scalar high = a.high >> within;
  const Scalar carried = (a.high << 1) << (number(bits, 31) - within);
  const WordPair near = {unsigned_shift_right(a.low, within) + carried, high};
  return by_distance(bits, near, widen(high));
}

Scalar operator<(const WordPair& a, const WordPair& b) {
  if (a.is_narrow && b.is_narrow) return a.low < b.low;
  return apply(Op::kOr, {a.high < b.high, apply(Op::kAnd, {equal(a.high, b.high), unsigned_less(a.low, b.low)})});
}

Scalar equal(const WordPair& a, const WordPair& b) {
  return apply(Op::kAnd, {equal(a.low, b.low), equal(a.high, b.high)});
}

WordPair select(Scalar condition, const WordPair& a, const WordPair& b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high), a.is_narrow && b.is_narrow};
}

WordPair magnitude(const WordPair& a) {
  const WordPair negated = -a;
  return select(is_negative(a), negated, a);
}

// Keeps the top 28 to 31 bits, and sets the last of them if any other was set, so that only the conversion rounds.
Scalar to_float(const WordPair& a) {
  const Scalar small = cast(a.low, kF32);
  if (a.is_narrow) return small;
  const Scalar exponent = bitcast(cast(a.high ^ sign_of(a.high), kF32), kI32) >> 23;
  const Scalar dropped = apply(Op::kMax, {exponent - number(a.low, 124), number(a.low, 2)});
  const WordPair top = a >> dropped;
  const Scalar odd = ((top.low >> 1) << 1) + number(a.low, 1);
  const Scalar kept = select(equal(top << dropped, a), top.low, odd);
  const Scalar large = cast(kept, kF32) * bitcast((dropped + number(a.low, 127)) << 23, kF32);
  return select(equal(a.high, sign_of(a.low)), small, large);
}

// Takes 16 bits at a time off the top, which is exact.
WordPair from_float(Scalar x) {
  Rewriter& r = *x.rewriter;
  Scalar rest = apply(Op::kAbs, {x});
  const auto take = [&](int first_bit) {
    const Scalar digit = apply(Op::kFloor, {rest * r.real(std::ldexp(1.0F, -first_bit))});
    rest = rest - digit * r.real(std::ldexp(1.0F, first_bit));
    return cast(digit, kI32);
  };
  const auto take_word = [&](int first_bit) {
    const Scalar upper = take(first_bit + 16) << 16;
    return upper + take(first_bit);
  };
  const Scalar high = take_word(32);
  const WordPair size = {take_word(0), high};
  const WordPair negated = -size;
  return select(x < r.real(0), negated, size);
}

WordPair declare(const WordPair& initial) {
  return {apply(Op::kVariable, {initial.low}), apply(Op::kVariable, {initial.high})};
}

WordPair read(const WordPair& variable) {
  return {apply(Op::kRead, {variable.low}), apply(Op::kRead, {variable.high})};
}

void assign(const WordPair& variable, const WordPair& value) {
  variable.low.rewriter->assign(variable.low, value.low);
  variable.low.rewriter->assign(variable.high, value.high);
}

}  // namespace litefuse::ir

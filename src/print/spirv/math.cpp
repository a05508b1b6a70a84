#include "print/spirv/math.h"

#include <array>
#include <limits>
#include <numbers>

namespace litefuse::print::spirv {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr uint32_t kSignBit = 0x80000000;
constexpr uint32_t kExponentBits = 0x7F800000;
constexpr uint32_t kFractionBits = 0x007FFFFF;
constexpr int kFractionWidth = 23;
constexpr int kExponentBias = 127;

// A float32 result, with operators so that formulas read as formulas.
struct Real {
  Module* module;
  Id id;

  Real number(double value) const { return {module, module->real(static_cast<float>(value))}; }
  Real apply(spv::Op opcode, const Words& operands) const {
    return {module, module->emit(opcode, module->float_type(), operands)};
  }
  Real apply(GLSLstd450 function, Words rest = {}) const {
    rest.insert(rest.begin(), id);
    return {module, module->emit(function, module->float_type(), rest)};
  }
  Id compare(spv::Op opcode, Real other) const { return module->emit(opcode, module->bool_type(), {id, other.id}); }

  Real operator+(Real other) const { return apply(spv::OpFAdd, {id, other.id}); }
  Real operator-(Real other) const { return apply(spv::OpFSub, {id, other.id}); }
  Real operator*(Real other) const { return apply(spv::OpFMul, {id, other.id}); }
  Real operator/(Real other) const { return apply(spv::OpFDiv, {id, other.id}); }
  Real operator-() const { return apply(spv::OpFNegate, {id}); }
  Real operator+(double other) const { return *this + number(other); }
  Real operator*(double other) const { return *this * number(other); }

  Id is_below(double bound) const { return compare(spv::OpFOrdLessThan, number(bound)); }
  Id is_above(double bound) const { return number(bound).compare(spv::OpFOrdLessThan, *this); }
  Id is(double value) const { return compare(spv::OpFOrdEqual, number(value)); }
  Id is_whole() const { return compare(spv::OpFOrdEqual, apply(GLSLstd450Floor)); }

  Real abs() const { return apply(GLSLstd450FAbs); }
  Real inverse() const { return number(1) / *this; }
  Real clamp(double low, double high) const {
    return apply(GLSLstd450NMax, {number(low).id}).apply(GLSLstd450NMin, {number(high).id});
  }
  Id bits() const { return module->emit(spv::OpBitcast, module->int_type(), {id}); }
  Id bits(uint32_t mask) const { return module->integer_op(spv::OpBitwiseAnd, bits(), module->integer(mask)); }
  Real from_bits(Id word) const { return apply(spv::OpBitcast, {word}); }
  // Keeps compilers from regrouping the operation that made this value.
  Real as_written() const {
    module->decorate(id, spv::DecorationNoContraction);
    return *this;
  }
};

Real fma(Real a, Real b, Real c) { return a.apply(GLSLstd450Fma, {b.id, c.id}); }
Real select(Id condition, Real yes, Real no) { return yes.apply(spv::OpSelect, {condition, yes.id, no.id}); }

// Negated where the sign bit of `word` is set.
Real flip_sign(Real x, Id word) {
  Module& m = *x.module;
  const Id sign = m.integer_op(spv::OpBitwiseAnd, word, m.integer(kSignBit));
  return x.from_bits(m.integer_op(spv::OpBitwiseXor, x.bits(), sign));
}

// The constant term comes first.
Real polynomial(Real x, std::initializer_list<double> coefficients) {
  auto next = std::rbegin(coefficients);
  Real sum = x.number(*next);
  while (++next != std::rend(coefficients)) sum = fma(sum, x, x.number(*next));
  return sum;
}

// The device's exponential loses two ulp for each unit of its argument, so whole powers of two are taken out first.
Real exp(Real x) {
  constexpr double kShortLn2 = 0x1.62E4p-1;  // Its multiples are exact.
  Module& m = *x.module;
  const Real twos = (x * std::numbers::log2e).apply(GLSLstd450RoundEven).clamp(1 - kExponentBias, kExponentBias);
  const Real rough = fma(twos, x.number(-kShortLn2), x).as_written();
  const Real rest = fma(twos, x.number(kShortLn2 - std::numbers::ln2), rough).as_written();
  const Id exponent = m.emit(spv::OpConvertFToS, m.int_type(), {(twos + kExponentBias).id});
  const Real scale = x.from_bits(m.integer_op(spv::OpShiftLeftLogical, exponent, m.integer(kFractionWidth)));
  return rest.apply(GLSLstd450Exp) * scale;
}

// Between 0.5 and 2 the device bounds only the absolute error. There, log(x) = 2 atanh((x - 1) / (x + 1)).
Real log(Real x) {
  const Real s = (x + -1).as_written() / (x + 1);
  const Real series = s * polynomial(s * s, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13});
  const Real positive = select((x + -1.25).abs().is_below(0.75), series, x.apply(GLSLstd450Log));
  return select(x.is_below(0), x.number(kNan), select(x.is(0), x.number(-kInfinity), positive));
}

struct Angle {
  Id quarters;  // Whole quarter turns, in the two highest bits.
  Real rest;    // In radians, up to an eighth of a turn either way.
};

// Multiplies the significand of an angle of 0.5 or more by the 64 bits of 1 / (2 pi) that decide the fraction of a
// turn.
Angle reduce_angle(Real x) {
  constexpr std::array<uint32_t, 7> kTurnsInRadian = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                                      0x7D4D3770, 0x36D8A566, 0x4F10E410};
  constexpr int kFirstBitAtExponentZero = 32 - kExponentBias - kFractionWidth;
  Module& m = *x.module;
  const Id word_type = m.int_type();
  const auto with = [&](spv::Op opcode, Id a, int64_t b) { return m.integer_op(opcode, a, m.integer(b)); };
  const Id first_bit =
      with(spv::OpIAdd, with(spv::OpShiftRightLogical, x.bits(), kFractionWidth), kFirstBitAtExponentZero);
  const auto table_word = [&](size_t offset) {
    Id word = m.integer(kTurnsInRadian.at(offset));
    for (int first = 1; first + 2 < std::ssize(kTurnsInRadian); ++first) {
      const Id reached = m.emit(spv::OpSLessThanEqual, m.bool_type(), {m.integer(int64_t{32} * first), first_bit});
      word = m.emit(spv::OpSelect, word_type, {reached, m.integer(kTurnsInRadian.at(first + offset)), word});
    }
    return word;
  };
  const std::array words = {table_word(0), table_word(1), table_word(2)};
  const Id shift = with(spv::OpBitwiseAnd, first_bit, 31);
  const auto window = [&](size_t i) {
    const Id high = m.integer_op(spv::OpShiftLeftLogical, words.at(i), shift);
    // In two steps, as a shift by 32 is undefined.
    const Id halved = with(spv::OpShiftRightLogical, words.at(i + 1), 1);
    const Id low = m.integer_op(spv::OpShiftRightLogical, halved, with(spv::OpBitwiseXor, shift, 31));
    return m.integer_op(spv::OpBitwiseOr, high, low);
  };
  const Id significand = with(spv::OpBitwiseOr, x.bits(kFractionBits), kFractionBits + 1);
  const Id product =
      m.emit(spv::OpUMulExtended, m.type(spv::OpTypeStruct, {word_type, word_type}), {significand, window(1)});
  const Id carried = m.lane(word_type, product, 1);
  const Id turns = m.integer_op(spv::OpIAdd, carried, m.integer_op(spv::OpIMul, significand, window(0)));
  const Id quarters = with(spv::OpBitwiseAnd, with(spv::OpIAdd, turns, 1 << 29), 0xC0000000);
  const Real high = x.apply(spv::OpConvertSToF, {m.integer_op(spv::OpISub, turns, quarters)});
  const Real low = x.apply(spv::OpConvertUToF, {m.lane(word_type, product, 0)});
  return {quarters, fma(low, x.number(0x1p-32), high) * (2 * std::numbers::pi * 0x1p-32)};
}

// Of an angle that is not negative, advanced by whole quarter turns.
Real sine(Real x, int64_t more_quarters) {
  Module& m = *x.module;
  const Angle large = reduce_angle(x);
  const Id is_small = x.is_below(std::numbers::pi / 4);
  const Real rest = select(is_small, x, large.rest);
  const Id own_quarters = m.emit(spv::OpSelect, m.int_type(), {is_small, m.integer(0), large.quarters});
  const Id quarters = m.integer_op(spv::OpIAdd, own_quarters, m.integer(more_quarters << 30));
  const Real square = rest * rest;
  const Real sin = rest * polynomial(square, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880});
  const Real cos = polynomial(square, {1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800});
  const Id odd_bit = m.integer_op(spv::OpBitwiseAnd, quarters, m.integer(1 << 30));
  const Id is_even = m.emit(spv::OpIEqual, m.bool_type(), {odd_bit, m.integer(0)});
  return select(x.is_below(kInfinity), flip_sign(select(is_even, sin, cos), quarters), x.number(kNan));
}

}  // namespace

// One step of Newton's method, so that a quotient that is an integer comes out as one.
Id precise_quotient(Module& module, const Words& operands) {
  const Real a{&module, operands[0]};
  const Real b{&module, operands[1]};
  const Real rough = (a / b).as_written();
  const Real step = fma(-rough, b, a).as_written() * b.inverse();
  return select(step.abs().compare(spv::OpFOrdLessThan, rough.abs()), rough + step, rough).id;
}

Id precise_exp(Module& module, const Words& operands) { return exp({&module, operands[0]}).id; }

Id precise_log(Module& module, const Words& operands) { return log({&module, operands[0]}).id; }

Id precise_sin(Module& module, const Words& operands) {
  const Real x{&module, operands[0]};
  const Real positive = sine(x.abs(), 0);
  return flip_sign(positive, x.bits()).id;
}

Id precise_cos(Module& module, const Words& operands) { return sine(Real{&module, operands[0]}.abs(), 1).id; }

// Lambert's continued fraction near zero, where the exponential form would cancel.
Id precise_tanh(Module& module, const Words& operands) {
  const Real x{&module, operands[0]};
  const Real square = x * x;
  const Real above = x * polynomial(square, {945, 105, 1});
  const Real near = above / polynomial(square, {945, 420, 15});
  const Real growth = (x.abs().clamp(0, 10) * 2).apply(GLSLstd450Exp);
  const Real far = polynomial((growth + 1).inverse(), {1, -2});
  return select(x.abs().is_above(0.75), flip_sign(far, x.bits()), near).id;
}

// Taylor's series near zero, and formula 7.1.26 of Abramowitz and Stegun beyond.
Id precise_erf(Module& module, const Words& operands) {
  const Real x{&module, operands[0]};
  const Real series =
      polynomial(x * x, {1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320, 1.0 / 9360, -1.0 / 75600});
  const Real near = x * (2 * std::numbers::inv_sqrtpi) * series;
  const Real size = x.abs().clamp(0, 5);
  const Real t = polynomial(size, {1, 0.3275911}).inverse();
  const Real tail = t * polynomial(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  const Real decay = (-size * size).apply(GLSLstd450Exp);
  const Real far = fma(-tail, decay, x.number(1));
  return select(x.abs().is_above(0.75), flip_sign(far, x.bits()), near).id;
}

Id precise_pow(Module& module, const Words& operands) {
  const Real x{&module, operands[0]};
  const Real y{&module, operands[1]};
  const Real one = x.number(1);
  const Real size = select(y.is(0), one, select(x.abs().is(1), one, exp(y * log(x.abs()))));
  const Real with_whole_power = select((y * 0.5).is_whole(), size, flip_sign(size, x.bits()));
  const Real with_fraction = select(x.is_below(0), select(x.is(-kInfinity), size, x.number(kNan)), size);
  return select(y.is_whole(), with_whole_power, with_fraction).id;
}

// Adding a power of two that is 2^13 times as large pushes out the bits that fp16 lacks.
Id round_to_half(Module& module, Id value) {
  const Real x{&module, value};
  const Real pusher = x.from_bits(x.bits(kExponentBits)).clamp(0x1p-14, 0x1p16) * 0x1p13;
  const Real rounded = ((x.abs() + pusher).as_written() - pusher).as_written();
  const Real size = select(rounded.is_above(65504), x.number(kInfinity), rounded);
  return flip_sign(size, x.bits()).id;
}

}  // namespace litefuse::print::spirv

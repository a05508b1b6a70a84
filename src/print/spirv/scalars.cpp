#include "print/spirv/scalars.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/half.h"
#include "print/spirv/math.h"

namespace litefuse::print::spirv {
namespace {

using enum ElementType;
using ir::Op;
using Formula = Id (*)(Module&, const Words&);

// One of: a core instruction, an extended one, or a formula.
struct Recipe {
  // NOLINTBEGIN(google-explicit-constructor): the table below names each without its kind.
  constexpr Recipe() = default;
  constexpr Recipe(spv::Op core) : opcode(core) {}
  constexpr Recipe(GLSLstd450 extended) : function(extended) {}
  constexpr Recipe(Formula own) : formula(own) {}
  // NOLINTEND(google-explicit-constructor)

  spv::Op opcode = spv::OpNop;
  GLSLstd450 function = GLSLstd450Bad;
  Formula formula = nullptr;
};

struct Translation {
  Op op;
  Recipe for_floats;
  Recipe for_integers;
  Recipe for_bools;
};

Id reciprocal(Module& module, const Words& operands) {
  return module.emit(spv::OpFDiv, module.float_type(), {module.real(1), operands[0]});
}

// NMin and NMax drop a NaN, and FMin and FMax leave it open.
template <bool kIsMax>
Id limit_keeping_nan(Module& module, const Words& operands) {
  const Id first = operands[0];
  const Id second = operands[1];
  const Id bools = module.bool_type();
  const Id is_beyond = module.emit(spv::OpFOrdLessThan, bools, {kIsMax ? first : second, kIsMax ? second : first});
  const Id is_nan = module.emit(spv::OpIsNan, bools, {second});
  const Id takes_second = module.emit(spv::OpLogicalOr, bools, {is_beyond, is_nan});
  return module.emit(spv::OpSelect, module.float_type(), {takes_second, second, first});
}

constexpr auto kTranslations = std::to_array<Translation>({
    {Op::kAdd, spv::OpFAdd, spv::OpIAdd},
    {Op::kSub, spv::OpFSub, spv::OpISub},
    {Op::kMul, spv::OpFMul, spv::OpIMul},
    {Op::kDiv, spv::OpFDiv, spv::OpSDiv},
    {Op::kMin, limit_keeping_nan<false>, GLSLstd450SMin},
    {Op::kMax, limit_keeping_nan<true>, GLSLstd450SMax},
    {Op::kNeg, spv::OpFNegate, spv::OpSNegate},
    {Op::kAbs, GLSLstd450FAbs, GLSLstd450SAbs},
    {Op::kXor, {}, spv::OpBitwiseXor},
    {Op::kShiftLeft, {}, spv::OpShiftLeftLogical},
    {Op::kShiftRight, {}, spv::OpShiftRightArithmetic},
    {Op::kBitcast, spv::OpBitcast, spv::OpBitcast},
    {Op::kIndexDiv, {}, spv::OpUDiv},
    {Op::kIndexMod, {}, spv::OpUMod},
    {Op::kFma, GLSLstd450Fma},
    {Op::kSqrt, GLSLstd450Sqrt},
    {Op::kRsqrt, GLSLstd450InverseSqrt},
    {Op::kExp, precise_exp},
    {Op::kLog, precise_log},
    {Op::kSin, precise_sin},
    {Op::kCos, precise_cos},
    {Op::kTanh, precise_tanh},
    {Op::kErf, precise_erf},
    {Op::kPow, precise_pow},
    {Op::kFloor, GLSLstd450Floor},
    {Op::kCeil, GLSLstd450Ceil},
    {Op::kRound, GLSLstd450RoundEven},
    {Op::kFastExp2, GLSLstd450Exp2},
    {Op::kFastReciprocal, reciprocal},
    {Op::kLess, spv::OpFOrdLessThan, spv::OpSLessThan},
    {Op::kLessEqual, spv::OpFOrdLessThanEqual, spv::OpSLessThanEqual},
    {Op::kEqual, spv::OpFOrdEqual, spv::OpIEqual, spv::OpLogicalEqual},
    {Op::kAnd, {}, spv::OpBitwiseAnd, spv::OpLogicalAnd},
    {Op::kOr, {}, spv::OpBitwiseOr, spv::OpLogicalOr},
    {Op::kNot, {}, {}, spv::OpLogicalNot},
    {Op::kSelect, spv::OpSelect, spv::OpSelect, spv::OpSelect},
});

}  // namespace

Id Scalars::type(ElementType element) {
  if (element == kBool) return module_.bool_type();
  ensure(element != kI64 || target_.int64, "a 64-bit integer was not legalized");
  if (element == kF16 && target_.spirv.rounds_fp16_to_even) {
    module_.require(spv::CapabilityRoundingModeRTE);
    module_.set_mode(spv::ExecutionModeRoundingModeRTE, {16});
  }
  if (element == kF16 && target_.spirv.keeps_fp16_subnormals) {
    module_.require(spv::CapabilityDenormPreserve);
    module_.set_mode(spv::ExecutionModeDenormPreserve, {16});
  }
  return is_float(element) ? module_.float_type(8 * byte_size(element)) : module_.int_type(element == kI64 ? 64 : 32);
}

Id Scalars::constant(ElementType element, int64_t integer, float real) {
  const auto bits = static_cast<uint64_t>(integer);
  switch (element) {
    case kF32: return module_.real(real);
    case kF16: return module_.constant(spv::OpConstant, type(kF16), {float_to_half(real)});
    case kBool: return module_.constant(integer != 0 ? spv::OpConstantTrue : spv::OpConstantFalse, type(kBool));
    case kI64:
      return module_.constant(spv::OpConstant, type(kI64),
                              {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32U)});
    default: return module_.integer(integer);
  }
}

Id Scalars::compute(Op op, ElementType element, ElementType result, const Words& operands) {
  // A CPU divides exactly.
  if (op == Op::kDiv && element == kF32 && !target_.is_cpu) return precise_quotient(module_, operands);
  const auto* const row = std::ranges::find(kTranslations, op, &Translation::op);
  ensure(row != kTranslations.end(), "an op has no translation to SPIR-V");
  const Recipe& recipe = is_float(element) ? row->for_floats : element == kBool ? row->for_bools : row->for_integers;
  if (recipe.formula != nullptr) return recipe.formula(module_, operands);
  if (recipe.function != GLSLstd450Bad) return module_.emit(recipe.function, type(result), operands);
  ensure(recipe.opcode != spv::OpNop, "an op has no translation to SPIR-V for its type");
  const Id value = module_.emit(recipe.opcode, type(result), operands);
  const bool rounds = op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kDiv;
  if (rounds && is_float(element)) module_.decorate(value, spv::DecorationNoContraction);
  return value;
}

Id Scalars::cast(Id value, ElementType from, ElementType to) {
  if (from == to) return value;
  if (from == kBool) return module_.emit(spv::OpSelect, type(to), {value, constant(to, 1, 1), constant(to, 0, 0)});
  if (to == kBool) {
    return module_.emit(is_float(from) ? spv::OpFUnordNotEqual : spv::OpINotEqual, type(to),
                        {value, constant(from, 0, 0)});
  }
  if (to == kF16 && from == kF32 && !target_.spirv.rounds_fp16_to_even) value = round_to_half(module_, value);
  if (is_float(to)) return module_.emit(is_float(from) ? spv::OpFConvert : spv::OpConvertSToF, type(to), {value});
  if (to == kI64 && !is_float(from) && target_.is_cpu) {
    // Mesa 22's lavapipe gives wrong comparisons of a value that OpSConvert widened.
    const Id sign = module_.emit(spv::OpShiftRightArithmetic, type(kI32), {value, module_.integer(31)});
    return module_.emit(spv::OpBitcast, type(kI64), {module_.make_vector(type(kI32), {value, sign})});
  }
  if (type(from) != type(to)) {
    value = module_.emit(is_float(from) ? spv::OpConvertFToS : spv::OpSConvert, type(to), {value});
  }
  return byte_size(to) < 4 ? bit_field(value, to, 0) : value;
}

Id Scalars::bit_field(Id word, ElementType element, int64_t lane) {
  const int64_t bits = 8 * byte_size(element);
  return module_.emit(element == kI8 || element == kI16 ? spv::OpBitFieldSExtract : spv::OpBitFieldUExtract, type(kI32),
                      {word, module_.integer(lane * bits % 32), module_.integer(bits)});
}

Id Scalars::unpack(const Words& words, ElementType element, int64_t lane) {
  const int64_t first = lane * byte_size(element) / 4;
  const Id word = words[first];
  switch (element) {
    case kI32: return word;
    case kF32: return module_.emit(spv::OpBitcast, type(kF32), {word});
    case kI64:
      return module_.emit(spv::OpBitcast, type(kI64), {module_.make_vector(type(kI32), {word, words[first + 1]})});
    case kF16: {
      const Id pair = module_.emit(GLSLstd450UnpackHalf2x16, module_.vector_type(type(kF32), 2), {word});
      return module_.lane(type(kF32), pair, lane % 2);
    }
    case kBool: return cast(bit_field(word, element, lane), kI32, kBool);
    default: return bit_field(word, element, lane);
  }
}

Id Scalars::unpack_as_half(const Words& words, int64_t lane) {
  const Id pair = module_.emit(spv::OpBitcast, module_.vector_type(type(kF16), 2), {words[lane / 2]});
  return module_.lane(type(kF16), pair, lane % 2);
}

// PackHalf2x16 may truncate, so it only gets values that are exact in fp16.
Id Scalars::pack_fp16(Id low, Id high) {
  if (target_.spirv.rounds_fp16_to_even) {
    const Id floats = module_.make_vector(type(kF32), {low, high});
    const Id pair = module_.emit(spv::OpFConvert, module_.vector_type(type(kF16), 2), {floats});
    return module_.emit(spv::OpBitcast, type(kI32), {pair});
  }
  const Id floats = module_.make_vector(type(kF32), {round_to_half(module_, low), round_to_half(module_, high)});
  return module_.emit(GLSLstd450PackHalf2x16, type(kI32), {floats});
}

Words Scalars::pack(const Words& values, ElementType element) {
  const Id word_type = type(kI32);
  if (element == kF32) return {module_.emit(spv::OpBitcast, word_type, values)};
  if (element == kF16) return {pack_fp16(values.front(), values.back())};
  if (element == kI64) {
    const Id pair = module_.emit(spv::OpBitcast, module_.vector_type(word_type, 2), values);
    return {module_.lane(word_type, pair, 0), module_.lane(word_type, pair, 1)};
  }
  const int64_t bits = 8 * byte_size(element);
  const auto field = [&](int64_t i) { return cast(values[i], ir::register_type(element), kI32); };
  Id word = field(0);
  for (int64_t i = 1; i < std::ssize(values); ++i) {
    word = module_.emit(spv::OpBitFieldInsert, word_type,
                        {word, field(i), module_.integer(i * bits), module_.integer(bits)});
  }
  return {word};
}

Id Scalars::nearest_half(Id value) {
  if (!target_.spirv.rounds_fp16_to_even) return round_to_half(module_, value);
  const Id half = cast(value, kF32, kF16);
  module_.decorate(half, spv::DecorationNoContraction);
  return cast(half, kF16, kF32);
}

}  // namespace litefuse::print::spirv

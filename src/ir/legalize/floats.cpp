#include <algorithm>
#include <limits>

#include "ir/legalize/legalize.h"
#include "ir/legalize/rewriter.h"

namespace litefuse::ir {
namespace {

using enum ElementType;

constexpr int kFractionBits = 23;
constexpr int kBias = 127;

// Scales by a power of two so that the last place of an fp16 value is 1, and rounds there.
Scalar nearest_half(Rewriter& r, Scalar x) {
  constexpr int kHalfFractionBits = 10;
  constexpr int kMinHalfExponent = -14;
  const Scalar exponent = low_bits(bitcast(x, kI32) >> kFractionBits, 8);
  const Scalar last_place =
      apply(Op::kMax, {exponent, r.integer(kBias + kMinHalfExponent)}) - r.integer(kHalfFractionBits);
  const Scalar scale = bitcast((r.integer(2 * kBias) - last_place) << kFractionBits, kF32);
  const Scalar rounded = apply(Op::kRound, {x * scale}) * bitcast(last_place << kFractionBits, kF32);
  return select(r.real(65504) < apply(Op::kAbs, {rounded}), x * r.real(std::numeric_limits<float>::infinity()),
                rounded);
}

Scalar is_nan(Rewriter& r, Scalar x) { return r.integer(0x7F800000) < low_bits(bitcast(x, kI32), 31); }

}  // namespace

void round_halves(Kernel& kernel, const Arithmetic& arithmetic) {
  Rewriter r(kernel);
  r.run([&](Instruction& instruction) {
    const Op op = instruction.op;
    const bool truncates = op == Op::kWriteImage ? !arithmetic.rounded_texels
                                                 : (op == Op::kStore || op == Op::kCast) && !arithmetic.rounded_halves;
    if (!truncates || (op == Op::kCast ? instruction.type.element : kernel.arrays[instruction.array].element) != kF16)
      return false;
    for (int& operand : instruction.operands) {
      if (r.type({&r, operand}).element == kF32) operand = nearest_half(r, {&r, operand}).id;
    }
    return false;
  });
}

void keep_nan(Kernel& kernel) {
  Rewriter r(kernel);
  r.run([&](Instruction& instruction) {
    if (instruction.op == Op::kEqual && instruction.operands[0] == instruction.operands[1] &&
        r.type(r.operand(instruction, 0)).element == kF32) {
      r.replace(instruction.result, apply(Op::kNot, {is_nan(r, r.operand(instruction, 0))}));
      return true;
    }
    if ((instruction.op != Op::kMin && instruction.op != Op::kMax) || instruction.type.element != kF32) return false;
    const Scalar a = r.operand(instruction, 0);
    const Scalar b = r.operand(instruction, 1);
    // Selecting among integers keeps the driver from turning this into its own minimum again.
    const Scalar plain = bitcast(apply(instruction.op, {a, b}), kI32);
    const Scalar unless_a = select(is_nan(r, b), bitcast(b, kI32), plain);
    const Scalar a_bits = bitcast(a, kI32);
    r.replace(instruction.result, bitcast(select(is_nan(r, a), a_bits, unless_a), kF32));
    return true;
  });
}

void separate_roundings(Kernel& kernel) {
  std::vector<bool> is_constant(kernel.result_count);
  std::vector<bool> is_rounded(kernel.result_count);
  Rewriter r(kernel);
  r.run([&](Instruction& instruction) {
    const Op op = instruction.op;
    std::vector<int>& operands = instruction.operands;
    if (op == Op::kConstant) is_constant[instruction.result] = true;
    if (op < Op::kAdd || (op > Op::kBitcast && op != Op::kShuffleXor)) return false;
    const bool rounds = op <= Op::kDiv && instruction.type.element == kF32;
    is_rounded[instruction.result] = rounds || (op == Op::kNeg && is_rounded[operands[0]]);
    const bool folds = std::ranges::all_of(operands, [&](int id) { return is_constant[id]; });
    for (size_t i = 0; i < operands.size(); ++i) {
      const Scalar operand = r.operand(instruction, i);
      // A driver would multiply by a constant divisor's reciprocal, or refuse a zero.
      const bool is_fixed_divisor =
          op == Op::kDiv && i == 1 && is_constant[operand.id] && (rounds || r.known(operand) == 0);
      if (folds || is_fixed_divisor || (rounds && is_rounded[operand.id]))
        operands[i] = apply(Op::kOpaque, {operand}).id;
    }
    return false;
  });
}

}  // namespace litefuse::ir

#include "print/cuda/packed_codes.h"

#include <bit>
#include <cmath>

#include "base/half.h"

namespace litefuse::print {

std::optional<PackedCode> match_packed_code(int result, const std::function<const ir::Instruction&(int)>& definition) {
  using ir::Op;
  // If `result` is that op of a value and a constant, moves on to the value and gives the constant.
  const auto peel = [&](Op op) -> const ir::Instruction* {
    const ir::Instruction& made = definition(result);
    if (made.op != op || definition(made.operands.back()).op != Op::kConstant) return nullptr;
    result = made.operands[0];
    return &definition(made.operands.back());
  };
  const ir::Instruction* bias = peel(Op::kSub);
  if (bias == nullptr || definition(result).op != Op::kBitcast) return std::nullopt;
  result = definition(result).operands[0];
  const ir::Instruction* flip = peel(Op::kXor);
  const ir::Instruction* mask = flip != nullptr ? peel(Op::kAnd) : nullptr;
  if (mask == nullptr || mask->integer <= 0) return std::nullopt;
  const int position = std::countr_zero(static_cast<uint32_t>(mask->integer));
  const int bits = std::popcount(static_cast<uint32_t>(mask->integer));
  const bool is_field = mask->integer >> position == (int64_t{1} << bits) - 1 && position % 8 + bits <= 8 &&
                        position < 16 && bias->real == std::ldexp(1.0F, 23 - position) + std::ldexp(1.0F, bits - 1) &&
                        flip->integer == std::bit_cast<int32_t>(bias->real);
  if (!is_field) return std::nullopt;
  const int word = result;
  const ir::Instruction* shift = peel(Op::kShiftRight);
  return shift != nullptr && shift->integer == 16 ? PackedCode{result, position + 16, bits}
                                                  : PackedCode{word, position, bits};
}

// A half becomes 1024 + 2^shift * (code + 2^(bits - 1)), and one exact FMA leaves the code.
PairConstants pair_constants(const PackedCode& low, const PackedCode& high) {
  // The other two bytes stay where they are, so the permutation may vanish.
  PairConstants constants{.bytes = static_cast<uint32_t>(0x3010 + low.position / 8 + high.position / 8 * 0x100)};
  for (const int start : {0, 16}) {
    const PackedCode& code = start == 0 ? low : high;
    const int shift = code.position % 8;
    constants.mask |= ((1U << code.bits) - 1) << (shift + start);
    constants.flip |= (float_to_half(1024) | 1U << (shift + code.bits - 1)) << start;
    constants.scale |= uint32_t{float_to_half(std::ldexp(1.0F, -shift))} << start;
    constants.offset |= uint32_t{float_to_half(-std::ldexp(1024.0F, -shift) - std::ldexp(1.0F, code.bits - 1))}
                        << start;
  }
  return constants;
}

}  // namespace litefuse::print

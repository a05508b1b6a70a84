#include "kernels/access/dequantize.h"

#include <bit>
#include <cmath>

namespace litefuse::kernels {
namespace {

// Converts the signed field at bit `position` of a word, which must end below bit 23, without an integer-to-float
// instruction: GPUs run those at an eighth of the rate of the others. The field goes into the mantissa of a float whose
// exponent makes bit `position` worth 1, with its sign bit flipped. Subtracting that bias leaves the code, exactly.
Value field_to_float(const Value& word, int64_t position, int64_t bits) {
  const float bias = std::ldexp(1.0F, static_cast<int>(23 - position)) + std::ldexp(1.0F, static_cast<int>(bits - 1));
  const Value field = apply(ir::Op::kAnd, {word, Value::integer(((int64_t{1} << bits) - 1) << position)});
  return bitcast(apply(ir::Op::kXor, {field, Value::integer(std::bit_cast<int32_t>(bias))}), ElementType::kF32) - bias;
}

}  // namespace

Source unpacked(const Source& words, int64_t bits) {
  const int64_t per_word = 32 / bits;
  Shape shape = words.shape;
  shape.back() *= per_word;
  const auto read = [words, bits, per_word](Coords at) {
    const Index position = at.back() % per_word * bits;
    at.back() = at.back() / per_word;
    const Value word = words.at(at);
    // The fields in each half of a word share one shift.
    const int64_t left = position.is_constant() ? position.offset() % 16 : 0;
    const Value shift = (position - left).value();
    return field_to_float(shift.is(0) ? word : apply(ir::Op::kShiftRight, {word, shift}), left, bits);
  };
  return {shape, read, words.zero_outside};
}

Coords block_of(const Coords& at, const Shape& shape, const Shape& blocks) {
  Coords block(at.size());
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (blocks[axis] > 1) block[axis] = at[axis] / (shape[axis] / blocks[axis]);
  }
  return block;
}

Source less_zero_points(const Source& codes, const Source& zero_points) {
  return {codes.shape, [codes, zero_points](const Coords& at) {
            return codes.at(at) - zero_points.at(block_of(at, codes.shape, zero_points.shape));
          }};
}

Source scaled(const Source& codes, const Source& scales) {
  return {codes.shape, [codes, scales](const Coords& at) {
            return codes.at(at) * scales.at(block_of(at, codes.shape, scales.shape));
          }};
}

}  // namespace litefuse::kernels

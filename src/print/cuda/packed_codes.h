#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "ir/kernel.h"

// Quantized weights that go to memory as fp16 are unpacked two at a time, in three instructions rather than seven.
namespace litefuse::print {

// A signed bit field of a word, as a float.
struct PackedCode {
  int word = -1;  // A result.
  int position = 0;
  int bits = 0;
};

// Recognises what kernels::unpacked makes of a field that lies within one byte.
std::optional<PackedCode> match_packed_code(int result, const std::function<const ir::Instruction&(int)>& definition);

// The operands of ptx::unpack_pair, after the word.
struct PairConstants {
  uint32_t bytes = 0;  // The selector that brings each code's byte to the bottom of its half.
  uint32_t mask = 0;
  uint32_t flip = 0;  // The exponent of 1024, and the codes' sign bits.
  uint32_t scale = 0;
  uint32_t offset = 0;
};

PairConstants pair_constants(const PackedCode& low, const PackedCode& high);

}  // namespace litefuse::print

#pragma once

#include "ir/kernel.h"
#include "print/spirv/module.h"
#include "target/target.h"

namespace litefuse::print::spirv {

// Types, constants, arithmetic and conversions of single values, and their packing into the words of memory.
class Scalars {
 public:
  Scalars(Module& module, const Target& target) : module_(module), target_(target) {}

  // Integers of 8 and 16 bits are held in 32.
  Id type(ElementType element);
  Id constant(ElementType element, int64_t integer, float real);
  // For the ops from kAdd to kSelect. `element` is that of the last operand.
  Id compute(ir::Op op, ElementType element, ElementType result, const Words& operands);
  Id cast(Id value, ElementType from, ElementType to);

  // Gives the element's register_type.
  Id unpack(const Words& words, ElementType element, int64_t lane);
  Id unpack_as_half(const Words& words, int64_t lane);
  // One word of up to four values, or the two words of a 64-bit one.
  Words pack(const Words& values, ElementType element);
  Id nearest_half(Id value);

 private:
  Id bit_field(Id word, ElementType element, int64_t lane);
  Id pack_fp16(Id low, Id high);

  Module& module_;
  const Target& target_;
};

}  // namespace litefuse::print::spirv

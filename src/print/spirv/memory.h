#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "ir/kernel.h"
#include "print/spirv/module.h"
#include "target/target.h"

namespace litefuse::print::spirv {

// Element `base` + `constant` of an array. The constant is kept apart so that it can become an immediate.
struct Address {
  int array = -1;
  Id base = 0;  // 0 for none.
  int64_t constant = 0;
};

// A kernel's buffers, shared memory and images. Parameter i has binding i of set 0. Memory is seen as raw words,
// through one variable for each width of access.
class Memory {
 public:
  Memory(Module& module, const ir::Kernel& kernel, const SpirvFeatures& features)
      : module_(module), kernel_(kernel), features_(features) {}

  // Less than a word comes in the low bits of one. `guard` is 0 for none.
  Words load(const Address& address, int64_t bytes, Id guard);
  void store(const Address& address, int64_t bytes, const Words& words);

  Id load_matrix(Id type, const Address& address, int64_t stride, bool by_columns);
  void store_matrix(Id matrix, const Address& address, int64_t stride);

  // Texels are vectors of four floats.
  Id read_image(int array, const Words& coordinates);
  void write_image(int array, const Words& coordinates, Id texel);

 private:
  // One unit of a view, which is as wide as the view's accesses.
  struct Unit {
    int parameter;
    int64_t bytes;
    Id index;
  };

  bool has_view(int parameter, int64_t bytes) const;
  Id unit_type(int64_t bytes);
  Id view(int parameter, int64_t bytes);
  Unit unit_at(const Address& address, int64_t bytes, int64_t unit_bytes);
  Id pointer(const Unit& unit);
  Words with_visibility(Words operands, int parameter, spv::MemoryAccessMask direction);
  Words load_unit(const Unit& unit);
  void store_unit(const Unit& unit, const Words& words);
  Unit word_of(const Unit& narrow, int64_t step = 0);
  Id first_bit_of(const Unit& narrow);
  void store_into_word(const Unit& narrow, Id value);
  std::pair<Id, Id> matrix_rows(const Address& address, int64_t stride);
  void bind(Id variable, int parameter);
  Id image(int array);

  Module& module_;
  const ir::Kernel& kernel_;
  const SpirvFeatures& features_;
  std::map<std::pair<int, int64_t>, Id> views_;
  std::map<int, Id> images_;
};

}  // namespace litefuse::print::spirv

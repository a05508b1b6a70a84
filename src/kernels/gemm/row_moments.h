#pragma once

#include <array>

#include "kernels/gemm/gemm_config.h"

namespace litefuse::kernels {

// The sums and sums of squares of the two rows that a lane holds results of, in a FragmentRow. They are taken from
// the left tiles while the tensor cores multiply those. The operand is fp16, whose own rounding outweighs the
// cancellation in the variance.
class RowMoments {
 public:
  RowMoments(KernelBuilder& k, const RowNorm& norm);

  // `left` begins at the warp's first row.
  void add(const OperandTile& left) const;
  // Applies the norm to the values that FragmentRow::read gives, once all `k_extent` columns have been added.
  void scale(Values& elements, int64_t k_extent) const;

 private:
  Value mean_of(const Value& variable, int64_t k_extent) const;

  KernelBuilder& k_;
  RowNorm norm_;
  std::array<Value, 2> sums_;  // Variables, for the upper and the lower row.
  std::array<Value, 2> squares_;
};

}  // namespace litefuse::kernels

#pragma once

#include <functional>
#include <vector>

#include "kernels/gemm/fragments.h"
#include "target/target.h"

// A subgroup's block of accumulators whose lanes are hidden, as those of Vulkan's cooperative matrices and Metal's
// simdgroup matrices are. Threads see the results only through a scratch area in shared memory.
namespace litefuse::kernels {

class CooperativeBlock {
 public:
  CooperativeBlock(KernelBuilder& k, const MmaShape& shape, int subgroup_size, int64_t rows, int64_t columns);

  // Adds the product of the tiles' first rows and columns, over `k_extent`.
  void multiply(const OperandTile& left, const OperandTile& right, int64_t k_extent) const;

  // The same, with the left tile's fragments in registers.
  Values load_left(const OperandTile& left, int64_t k_extent) const;
  void multiply(const Values& left, const OperandTile& right) const;
  void clear() const;

  // Hands out one row of fragments, `width` columns at a time, through this subgroup's scratch. Each lane gets
  // vectors of one row only: see `own_row`.
  std::vector<ResultVector> read(int64_t fragment_row, int64_t width, const ir::Memory& scratch,
                                 const Index& scratch_start) const;
  Index own_row() const;  // Within a fragment. Neighbouring lanes share it.
  std::vector<Index> own_columns(int64_t columns, int64_t width) const;  // In the order of `read`.
  int64_t vector_lanes(int64_t width) const;
  int lanes_in_row() const { return subgroup_size_ / shape_.m; }

  static int64_t scratch_floats(const MmaShape& shape, int64_t width) { return shape.m * (width + 4); }

 private:
  KernelBuilder& k_;
  MmaShape shape_;
  int subgroup_size_;
  int64_t row_fragments_;
  int64_t column_fragments_;
  Values variables_;
};

}  // namespace litefuse::kernels

#pragma once

#include <vector>

#include "kernels/gemm/operand_tile.h"

// Tensor core accumulators whose lanes are known: those of mma.sync and of wgmma, which agree. Each lane holds two
// neighbouring columns in each of two rows of a 16x8 fragment, eight rows apart.
namespace litefuse::kernels {

// Neighbouring results in one row of a tile.
struct ResultVector {
  Index row;
  Index column;
  Values lanes;
};

// The accumulators of one warp: 16 rows, and a fragment for each 8 columns.
class FragmentRow {
 public:
  FragmentRow(KernelBuilder& k, int64_t columns, ElementType element = ElementType::kF32);

  const Values& variables() const { return variables_; }
  // Four values for each fragment: two of the lane's upper row, and two of its lower one.
  Values read() const;
  void assign(const Values& elements) const;

  // Adds the product of left fragments, one for each step along K, and the first columns of `right`.
  void mma_sync(const Values& left, const Values& right_fragments) const;
  // Starts the same for a whole warpgroup. With `overwrites`, the accumulators' values are not read.
  void wgmma(const Values& left, const OperandTile& right, bool overwrites) const;
  // Likewise, for the first 64 rows of a left tile.
  void wgmma(const OperandTile& left, const OperandTile& right, bool overwrites) const;

 private:
  KernelBuilder& k_;
  Values variables_;
};

// The elements along K that one mma.sync takes of this tile.
inline int64_t step_k(const TileFormat& format) { return ir::kWgmmaStepBytes / byte_size(format.element); }

// By ldmatrix, for `steps` steps along K. The right fragments of a step follow each other.
Values load_left_fragments(KernelBuilder& k, const OperandTile& tile, int64_t steps);
Values load_right_fragments(KernelBuilder& k, const OperandTile& tile, int64_t columns, int64_t steps);

// The row and column, within a FragmentRow, of one of the values that `read` gives.
Index row_of_element(const KernelBuilder& k, int64_t element);
Index column_of_element(const KernelBuilder& k, int64_t element);

// With an `interleave` above 1, so many neighbouring fragments have their columns dealt out such that each lane's
// results are consecutive. This gives the column of the result that a column of the right tile must then hold.
Index interleaved_column(const Index& column, int64_t interleave);
std::vector<ResultVector> result_vectors(const KernelBuilder& k, const Values& elements, const Index& first_row,
                                         const Index& first_column, int64_t interleave);

}  // namespace litefuse::kernels

#include "kernels/gemm/cooperative_block.h"

#include <numeric>

namespace litefuse::kernels {

CooperativeBlock::CooperativeBlock(KernelBuilder& k, const MmaShape& shape, int subgroup_size, int64_t rows,
                                   int64_t columns)
    : k_(k),
      shape_(shape),
      subgroup_size_(subgroup_size),
      row_fragments_(rows / shape.m),
      column_fragments_(columns / shape.n) {
  for (int64_t i = 0; i < row_fragments_ * column_fragments_; ++i) variables_.push_back(k.variable(k.matrix_zero()));
}

void CooperativeBlock::multiply(const OperandTile& left, const OperandTile& right, int64_t k_extent) const {
  multiply(load_left(left, k_extent), right);
}

// The fragments of a step along K follow each other.
Values CooperativeBlock::load_left(const OperandTile& left, int64_t k_extent) const {
  Values fragments;
  for (int64_t first = 0; first < k_extent; first += shape_.k) {
    for (int64_t row = 0; row < row_fragments_; ++row) {
      fragments.push_back(k_.matrix_load(ir::Fragment::kLeft, left.memory, left.address(row * shape_.m, first),
                                         left.format.pitch(), left.format.transposed));
    }
  }
  return fragments;
}

void CooperativeBlock::multiply(const Values& left, const OperandTile& right) const {
  Values sums;
  for (const Value& variable : variables_) sums.push_back(k_.read(variable));
  for (int64_t step = 0; step < std::ssize(left) / row_fragments_; ++step) {
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const Value columns = k_.matrix_load(ir::Fragment::kRight, right.memory,
                                           right.address(i % column_fragments_ * shape_.n, step * shape_.k),
                                           right.format.pitch(), !right.format.transposed);
      sums[i] = k_.mma(left[step * row_fragments_ + i / column_fragments_], columns, sums[i]);
    }
  }
  for (size_t i = 0; i < sums.size(); ++i) k_.assign(variables_[i], sums[i]);
}

void CooperativeBlock::clear() const {
  for (const Value& variable : variables_) k_.assign(variable, k_.matrix_zero());
}

Index CooperativeBlock::own_row() const { return k_.thread_id() % subgroup_size_ / lanes_in_row(); }

int64_t CooperativeBlock::vector_lanes(int64_t width) const { return std::gcd(width / lanes_in_row(), int64_t{8}); }

std::vector<Index> CooperativeBlock::own_columns(int64_t columns, int64_t width) const {
  const int64_t lanes = vector_lanes(width);
  std::vector<Index> own;
  own.reserve(columns / lanes_in_row());
  for (int64_t i = 0; i < columns / lanes_in_row(); ++i)
    own.push_back((k_.thread_id() % lanes_in_row() + i / lanes * lanes_in_row()) * lanes + i % lanes);
  return own;
}

std::vector<ResultVector> CooperativeBlock::read(int64_t fragment_row, int64_t width, const ir::Memory& scratch,
                                                 const Index& scratch_start) const {
  const int64_t pitch = scratch_floats(shape_, width) / shape_.m;
  const std::vector<Index> columns = own_columns(width, width);
  std::vector<ResultVector> vectors;
  for (int64_t first = 0; first < column_fragments_ * shape_.n; first += width) {
    for (int64_t column = 0; column < width; column += shape_.n) {
      const Value sum = k_.read(variables_[fragment_row * column_fragments_ + (first + column) / shape_.n]);
      k_.matrix_store(scratch, scratch_start + column, pitch, sum);
    }
    k_.subgroup_barrier();
    for (int64_t i = 0; i < std::ssize(columns); ++i) {
      if (i % vector_lanes(width) == 0) vectors.push_back({own_row() + fragment_row * shape_.m, columns[i] + first});
      vectors.back().lanes.push_back(k_.let(k_.load(scratch, scratch_start + own_row() * pitch + columns[i])));
    }
    k_.subgroup_barrier();
  }
  return vectors;
}

}  // namespace litefuse::kernels

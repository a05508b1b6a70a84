#include "kernels/gemm/fragments.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/wgmma.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kElementsInFragment = 4;

Index lane_of(const KernelBuilder& k) { return k.thread_id() % kWarpSize; }

// Calls `issue` for each part of a product that one wgmma statement can take: 128 bytes along K and, of a transposed
// right tile, 64 columns.
void for_each_wgmma(const Values& accumulators, const OperandTile& right, int64_t steps, bool overwrites,
                    const std::function<void(ir::WgmmaForm, const Index& right_start, int64_t first_step,
                                             std::span<const Value> accumulators)>& issue) {
  const TileFormat& format = right.format;
  const int64_t count = std::ssize(accumulators);
  const int64_t at_once = format.transposed ? ir::kSwizzleBytes / byte_size(format.element) / kFragmentColumns : count;
  ir::WgmmaForm form{.right = format.layout == TileLayout::kCoreMatrices ? ir::RightLayout::kCoreMatrices
                              : format.transposed                        ? ir::RightLayout::kTransposed
                                                                         : ir::RightLayout::kSwizzled};
  for (int64_t step = 0; step < steps; step += ir::kMaxWgmmaSteps) {
    form.steps = static_cast<uint8_t>(std::min(steps - step, ir::kMaxWgmmaSteps));
    form.overwrites = overwrites && step == 0;
    for (int64_t first = 0; first < count; first += at_once) {
      issue(form, right.address(first * kFragmentColumns, step * step_k(format)), step,
            std::span(accumulators).subspan(first, std::min(at_once, count - first)));
    }
  }
}

}  // namespace

FragmentRow::FragmentRow(KernelBuilder& k, int64_t columns, ElementType element) : k_(k) {
  for (int64_t i = 0; i < columns / kFragmentColumns; ++i) variables_.push_back(k.variable(k.matrix_zero(element)));
}

Values FragmentRow::read() const {
  Values elements;
  for (const Value& variable : variables_) {
    const Value fragment = k_.read(variable);
    for (int i = 0; i < kElementsInFragment; ++i) elements.push_back(k_.matrix_element(fragment, i));
  }
  return elements;
}

void FragmentRow::assign(const Values& elements) const {
  for (size_t i = 0; i < variables_.size(); ++i) {
    const auto own = std::span(elements).subspan(i * kElementsInFragment, kElementsInFragment);
    k_.assign(variables_[i], k_.make_fragment(ir::Fragment::kAccumulator, ElementType::kF32, own));
  }
}

void FragmentRow::mma_sync(const Values& left, const Values& right_fragments) const {
  Values sums;
  for (const Value& variable : variables_) sums.push_back(k_.read(variable));
  for (size_t i = 0; i < right_fragments.size(); ++i)
    sums[i % sums.size()] = k_.mma(left[i / sums.size()], right_fragments[i], sums[i % sums.size()]);
  for (size_t i = 0; i < sums.size(); ++i) k_.assign(variables_[i], sums[i]);
}

void FragmentRow::wgmma(const Values& left, const OperandTile& right, bool overwrites) const {
  for_each_wgmma(variables_, right, std::ssize(left), overwrites,
                 [&](ir::WgmmaForm form, const Index& right_start, int64_t step, std::span<const Value> sums) {
                   k_.wgmma(form, right.memory, right_start, std::span(left).subspan(step, form.steps), sums);
                 });
}

void FragmentRow::wgmma(const OperandTile& left, const OperandTile& right, bool overwrites) const {
  for_each_wgmma(variables_, right, left.format.k / step_k(left.format), overwrites,
                 [&](ir::WgmmaForm form, const Index& right_start, int64_t step, std::span<const Value> sums) {
                   k_.wgmma(form, right.memory, right_start, left.address(0, step * step_k(left.format)), sums);
                 });
}

Values load_left_fragments(KernelBuilder& k, const OperandTile& tile, int64_t steps) {
  const Index lane = lane_of(k);
  Values fragments;
  for (int64_t step = 0; step < steps; ++step) {
    const Index row = tile.address(lane % kFragmentRows, (lane / kFragmentRows + 2 * step) * (step_k(tile.format) / 2));
    fragments.push_back(k.matrix_load_rows(ir::Fragment::kLeft, tile.memory, row, false));
  }
  return fragments;
}

Values load_right_fragments(KernelBuilder& k, const OperandTile& tile, int64_t columns, int64_t steps) {
  const bool transposed = tile.format.transposed;
  const Index lane = k.thread_id() % kFragmentK;
  const Index own_column = transposed ? 0 : lane % kFragmentColumns;
  const Index own_k = transposed ? lane : lane / kFragmentColumns * (step_k(tile.format) / 2);
  Values fragments;
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t column = 0; column < columns; column += kFragmentColumns) {
      const Index row = tile.address(own_column + column, own_k + step * step_k(tile.format));
      fragments.push_back(k.matrix_load_rows(ir::Fragment::kRight, tile.memory, row, transposed));
    }
  }
  return fragments;
}

Index row_of_element(const KernelBuilder& k, int64_t element) {
  return lane_of(k) / 4 + element / 2 % 2 * (kFragmentRows / 2);
}

Index column_of_element(const KernelBuilder& k, int64_t element) {
  return lane_of(k) % 4 * 2 + element / kElementsInFragment * kFragmentColumns + element % 2;
}

Index interleaved_column(const Index& column, int64_t interleave) {
  const int64_t width = interleave * kFragmentColumns;
  return column / width * width + column % kFragmentColumns / 2 * (2 * interleave) +
         column % width / kFragmentColumns * 2 + column % 2;
}

std::vector<ResultVector> result_vectors(const KernelBuilder& k, const Values& elements, const Index& first_row,
                                         const Index& first_column, int64_t interleave) {
  std::vector<ResultVector> vectors;
  for (int64_t first = 0; first < std::ssize(elements) / kElementsInFragment; first += interleave) {
    for (const int64_t half : {0, 2}) {
      ResultVector& vector = vectors.emplace_back(
          ResultVector{first_row + row_of_element(k, half),
                       first_column + first * kFragmentColumns + lane_of(k) % 4 * (2 * interleave)});
      for (int64_t i = 0; i < 2 * interleave; ++i)
        vector.lanes.push_back(elements[(first + i / 2) * kElementsInFragment + half + i % 2]);
    }
  }
  return vectors;
}

}  // namespace litefuse::kernels

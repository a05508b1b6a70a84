#include "kernels/gemm/operand_tile.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/wgmma.h"

namespace litefuse::kernels {
namespace {

int64_t vector_lanes(const TileFormat& format) { return 16 / byte_size(format.element); }
int64_t swizzle_width(const TileFormat& format) { return ir::kSwizzleBytes / byte_size(format.element); }

Index offset_in_tile(const TileFormat& format, const Index& row, const Index& column) {
  if (format.layout == TileLayout::kPadded) return row * format.pitch() + column;
  const int64_t width = swizzle_width(format);
  const int64_t lanes = vector_lanes(format);
  const Index vector = column % width / lanes;
  const Index phase = row % ir::kSwizzleRows;
  const Index start = (column / width * format.rows() + row) * width;
  if (phase.same_as(0) && vector.same_as(0)) return start + column % lanes;
  ensure(format.layout == TileLayout::kSwizzled, "threads address a tile of core matrices");
  const Index swizzled = Index::bounded(apply(ir::Op::kXor, {vector.value(), phase.value()}), 0, ir::kSwizzleRows - 1);
  return start + swizzled * lanes + column % lanes;
}

}  // namespace

int64_t TileFormat::pitch() const {
  const int64_t lanes = vector_lanes(*this);
  if (layout != TileLayout::kPadded) return round_up(row_length(), swizzle_width(*this));
  // An odd number of vectors spreads eight rows over all banks.
  return (ceil_div(row_length(), lanes) | 1) * lanes;
}

Index OperandTile::address(const Index& outer, const Index& k) const {
  const Index along_outer = outer + first_outer;
  const Index along_k = k + first_k;
  return start + (format.transposed ? offset_in_tile(format, along_k, along_outer)
                                    : offset_in_tile(format, along_outer, along_k));
}

std::vector<TileWrite> gather_tile(const OperandTile& tile, const Threads& threads, const OperandReader& read,
                                   const GatherOrder& order) {
  const auto [run, down_columns] = order;
  const TileFormat& format = tile.format;
  const int64_t lanes = vector_lanes(format);
  const int64_t in_row = ceil_div(format.row_length(), lanes);
  const int64_t vectors = format.rows() * in_row;
  std::vector<TileWrite> writes;
  for (int64_t pass = 0; pass < ceil_div(vectors / run, threads.count) * run; ++pass) {
    const Index item = threads.id + pass / run * threads.count;
    const Index row = down_columns ? item % format.rows() : item / (in_row / run);
    const Index column = ((down_columns ? item / format.rows() : item % (in_row / run)) * run + pass % run) * lanes;
    TileWrite& write = writes.emplace_back(
        TileWrite{tile.memory, tile.start + offset_in_tile(format, row, column), {}, item < vectors / run});
    for (int64_t i = 0; i < lanes; ++i)
      write.lanes.push_back(format.transposed ? read(column + i, row) : read(row, column + i));
  }
  return writes;
}

int count_tensor_copies(const TileFormat& format) { return static_cast<int>(format.pitch() / swizzle_width(format)); }

void copy_tile(KernelBuilder& k, const OperandTile& tile, int tensor_map, Coords origin, const Index& mbarrier) {
  const int64_t width = swizzle_width(tile.format);
  for (int i = 0; i < count_tensor_copies(tile.format); ++i) {
    k.tensor_copy(tile.memory, tile.start + i * tile.format.rows() * width, tensor_map, origin, mbarrier);
    origin[0] = origin[0] + width;
  }
}

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"
#include "kernels/access/tile.h"
#include "kernels/contraction.h"
#include "kernels/fragment_rows.h"
#include "target/target.h"
#include "tensor/packing.h"

// An implicit GEMM on tensor cores, with mma.sync's fragment layout. The box's last axis is N and all its others are M.
// Rows are gathered straight from the left tile, halo included, so a convolution needs no im2col copy.
namespace litefuse::kernels {

constexpr int64_t kFragmentRows = 16;
constexpr int64_t kFragmentColumns = 8;
constexpr int64_t kFragmentK = 16;
constexpr int64_t kWarpSize = 32;

// Up to four fragments give a lane eight neighbouring columns: one 16-byte store.
int64_t interleave_of(int64_t column_fragments);

struct MmaSchedule {
  int64_t row_fragments = 1;     // For each subgroup.
  int64_t column_fragments = 1;  // Likewise. They divide the box's columns.
  int64_t split = 1;             // Split-K: subgroups that share one warp tile.
  int64_t unroll = 1;            // K steps in one iteration of the main loop.
  int64_t merge_lanes = 1;
  MmaShape shape;
  int64_t subgroup_size = kWarpSize;
  FragmentRows rows;  // Only without MmaShape::known_lanes.
};

struct RightOperand {
  // A subgroup's fragments for one K step.
  std::function<Values(const Index& column_block, const Coords& tap, const Index& step)> load;
  // The columns of this many adjacent fragments are interleaved, so that each lane's outputs are consecutive.
  int64_t interleave = 1;
};

// The order in which `packed_right` reads constant weights.
struct WeightAxes {
  size_t column = 0;
  std::vector<size_t> window;
  size_t k = 0;
};

std::vector<PackedAxis> fragment_order(const Shape& weights, const WeightAxes& axes, int64_t columns,
                                       const MmaSchedule& schedule);

RightOperand packed_right(KernelBuilder& k, const ir::Memory& memory, const Index& first,
                          const Contraction& contraction, const MmaSchedule& schedule);

// `k_is_last` tells a tile of [N, K] from one of [K, N].
RightOperand tiled_right(KernelBuilder& k, const Tile& tile, bool k_is_last, const Box& box,
                         const Contraction& contraction, const MmaSchedule& schedule);

// The main loop: visits every tap, and each K step that belongs to `part` of the split.
void for_each_k_step(KernelBuilder& k, const Contraction& contraction, const MmaSchedule& schedule, const Index& part,
                     Values& totals, const std::function<void(const Coords& tap, const Index& step)>& k_step);

// The tiles hold zeros outside their tensors, up to a whole K step.
void mma_stage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule, const Contraction& contraction,
               const Tile& left, const RightOperand& right, const Tile& scratch, const Sink& sink);

}  // namespace litefuse::kernels

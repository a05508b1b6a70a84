#pragma once

#include "kernels/access/source.h"
#include "kernels/access/tile.h"
#include "kernels/contraction.h"
#include "kernels/fragment_rows.h"
#include "target/target.h"
#include "tensor/packing.h"

// A contraction on matrix units. The box's last axis gives the columns and all its others the rows. Rows are gathered
// straight from the left tile, halo and all, so a convolution needs no copy for each tap.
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
  int64_t split = 1;             // Subgroups that share the depth.
  int64_t unroll = 1;            // Steps of the depth in one round of a device loop.
  int64_t merge_lanes = 1;
  MmaShape shape;
  int64_t subgroup_size = kWarpSize;
  FragmentRows rows;  // Only without MmaShape::known_lanes.
};

struct RightOperand {
  // A subgroup's fragments for one step of the depth.
  std::function<Values(const Index& column_block, const Coords& tap, const Index& step)> load;
  // This many neighbouring fragments have their columns dealt out so that each lane's outputs are consecutive.
  int64_t interleave = 1;
};

// The order in which `packed_right` reads constant weights.
struct WeightAxes {
  size_t column = 0;
  std::vector<size_t> window;
  size_t depth = 0;
};

std::vector<PackedAxis> fragment_order(const Shape& weights, const WeightAxes& axes, int64_t columns,
                                       const MmaSchedule& schedule);

RightOperand packed_right(KernelBuilder& k, const ir::Memory& memory, const Index& first,
                          const Contraction& contraction, const MmaSchedule& schedule);

// `depth_is_last` tells a tile of [columns, depth] from one of [depth, columns].
RightOperand tiled_right(KernelBuilder& k, const Tile& tile, bool depth_is_last, const Box& box,
                         const Contraction& contraction, const MmaSchedule& schedule);

// Visits every tap, and each step of the depth that falls to `part` of the schedule's split.
void for_each_k_step(KernelBuilder& k, const Contraction& contraction, const MmaSchedule& schedule, const Index& part,
                     Values& totals, const std::function<void(const Coords& tap, const Index& step)>& take_step);

// The tiles hold zeros outside their tensors, up to a whole step of the depth.
void mma_stage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule, const Contraction& contraction,
               const Tile& left, const RightOperand& right, const Tile& scratch, const Sink& sink);

}  // namespace litefuse::kernels

#pragma once

#include <array>
#include <cstdint>

#include "compiler/cost/cost.h"
#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/regions.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/stages.h"
#include "kernels/stages/mma_stage.h"
#include "kernels/stages/simt_stage.h"

// The shape of one stage of a tile kernel, and which divisions of it among threads are legal. Their costs are in
// cost/stage_cost.h, and the search among them is in stage_plan.h.
namespace litefuse::compiler {

struct StageSetting {
  const FusionGroup& group;
  const Target& target;
  const TileSchedule& schedule;
  const Work& coefficients;
  Occupancy occupancy;
  int64_t scratch_limit = 0;  // In bytes.
  const Regions& regions;
};

// The reduction loop of a stage's anchor op.
struct ReductionLoop {
  int64_t taps = 1;          // Of the whole window,
  int64_t row_taps = 1;      // and of one row of it.
  int64_t k = 1;             // Terms for each tap.
  int64_t run = 1;           // Terms that a thread reads at once.
  bool along_lanes = false;  // K is the last axis of what it reads.
  int64_t depthwise_stride = 0;
  Shape window;
};

// The outputs that one thread accumulates, and how many threads share each sum.
struct ThreadBlock {
  std::array<int64_t, 2> rows = {1, 1};  // Along StageGeometry::row_axes.
  int64_t lanes = 1;
  int64_t split = 1;
  kernels::Merge merge = kernels::Merge::kScratch;

  int64_t outputs() const { return rows[0] * rows[1] * lanes; }
  bool merges_in_scratch() const { return split > 1 && merge != kernels::Merge::kShuffle; }
};

// In each thread.
int64_t accumulators_of(const kernels::MmaSchedule& schedule);

struct StageGeometry {
  StageGeometry(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box);

  const Op& anchor() const { return graph.ops[stage.anchor]; }
  bool has_constant_weights() const { return graph.is_constant(anchor().inputs[1]); }
  // Weights that several kernels share keep the layout of the file.
  bool has_packed_weights() const {
    return has_constant_weights() && !setting.group.locations[anchor().inputs[1]].is_shared;
  }
  // A stage with no anchor that only moves an input into a tile.
  bool is_plain_copy() const { return role.outside && stage.epilogue.per_lane <= 1; }
  ReductionLoop reduction_loop() const;
  int64_t row_extent(size_t i) const { return row_axes.at(i) < 0 ? 1 : box[row_axes.at(i)]; }

  // The vector width of the pass that adds up the parts of a split.
  int64_t merge_lanes() const;
  int64_t scratch_pitch() const;
  int64_t scratch_bytes(int64_t parts) const;
  int64_t scratch_bytes(const kernels::MmaSchedule& schedule) const;

  int64_t count_row_fragments(const kernels::MmaSchedule& schedule) const;
  int64_t count_warp_tiles(const kernels::MmaSchedule& schedule) const;
  // For each axis of the box, how many rows of the left tile lie between neighbouring outputs.
  Shape left_tile_steps() const;

  // Blocks must divide the box, fit in registers, and be of the kind that the schedule asks for.
  bool allows_block(const ReductionLoop& loop, const ThreadBlock& block) const;
  bool allows_fragments(const kernels::MmaSchedule& schedule) const;
  // Partial sums must fit in the scratch memory.
  bool allows_split(const ThreadBlock& block) const;
  bool allows_split(const kernels::MmaSchedule& schedule) const;

  const StageSetting& setting;
  const Graph& graph;
  const Stage& stage;
  const Role& role;
  const Shape& box;
  int64_t threads;
  RegisterBudget budget;
  int64_t registers;  // For each thread.
  int64_t elements;
  int64_t max_lanes;
  int64_t min_lanes;
  std::array<int, 2> row_axes = {-1, -1};  // The two innermost others that a thread's block may extend along.
};

}  // namespace litefuse::compiler

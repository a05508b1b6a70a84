#include "compiler/schedule/stage_plan.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "compiler/cost/stage_cost.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/stages/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

using kernels::Merge;

// The bounds of the search.
constexpr int64_t kMaxBlockLanes = 8;
constexpr int64_t kMaxBlockWidth = 8;
constexpr int64_t kMaxBlockHeight = 4;
constexpr int64_t kMaxSplit = 64;
constexpr int64_t kMaxRowFragments = 4;
constexpr int64_t kMaxColumnFragments = 8;

// How many neighbouring threads read along a transposed tensor's dense axis. The rest write along the last one.
int64_t threads_along(int64_t extent) {
  constexpr int64_t kEnough = 8;
  int64_t threads = std::min(extent, kEnough);
  while (extent % threads != 0) ++threads;
  return threads;
}

// Tries every legal division of a stage among threads, and keeps the cheapest.
class StageSearch {
 public:
  explicit StageSearch(const StageGeometry& geometry)
      : geometry_(geometry), setting_(geometry.setting), stage_(geometry.stage) {
    best_.threads.block.assign(geometry.box.size(), 1);
  }

  StagePlan search() {
    if (stage_.anchor < 0) {
      search_map();
    } else if (is_winograd_transform(geometry_.anchor())) {
      best_.threads.block = winograd_patch(geometry_.anchor());
      best_.threads.block.back() = geometry_.min_lanes;
      keep_if_cheapest(estimate_winograd_transform(geometry_, best_.threads.block));
      return std::move(best_);
    } else if (stage_.matrix) {
      search_mma();
    } else {
      search_simt();
    }
    for (size_t i = 0; i < 2; ++i) {
      if (const int axis = geometry_.row_axes.at(i); axis >= 0) best_.threads.block[axis] = best_rows_.at(i);
    }
    best_.threads.subgroup_size = setting_.target.subgroup_size;
    return std::move(best_);
  }

 private:
  bool keep_if_cheapest(const StageEstimate& estimate) {
    constexpr double kNoiseSpread = 2.5;
    constexpr double kLastResort = 1e9;
    double cost = microseconds(estimate.work, setting_.coefficients) *
                  noise(setting_.schedule.variation, hash_combine(stage_.root, candidates_++), kNoiseSpread);
    // The other stages need iterations too.
    const int64_t limit = setting_.target.max_loop_iterations;
    if (limit > 0 && estimate.iterations > limit / 2) cost += kLastResort * real(estimate.iterations);
    if (cost >= best_cost_) return false;
    best_cost_ = cost;
    best_.work = estimate.work;
    best_.iterations = estimate.iterations;
    best_.accumulators = estimate.accumulators;
    best_.scratch_parts = estimate.scratch_parts;
    best_.scratch_pitch = geometry_.scratch_pitch();
    best_.scratch_bytes = geometry_.scratch_bytes(estimate.scratch_parts);
    best_.threads.merge_lanes = best_.matrix.merge_lanes = geometry_.merge_lanes();
    return true;
  }

  void search_map() {
    if (const int axis = stage_.dense_axis; axis >= 0)
      best_.threads.side_by_side = {axis, threads_along(geometry_.box[axis])};
    // A plain copy is best at its widest.
    const int64_t widest = geometry_.max_lanes;
    const int64_t narrowest = geometry_.is_plain_copy() ? widest : std::clamp<int64_t>(2, geometry_.min_lanes, widest);
    for (int64_t lanes = widest; lanes >= narrowest; lanes /= 2) {
      const StageEstimate estimate = estimate_map(geometry_, lanes, best_.threads.side_by_side.threads);
      if (!keep_if_cheapest(estimate)) continue;
      best_.threads.block.back() = lanes;
      best_.threads.unroll = estimate.unroll;
      best_.threads.loads_first = stage_.epilogue.global && setting_.target.dependent_launch;
    }
  }

  void try_block(const ReductionLoop& loop, const ThreadBlock& block) {
    if (!geometry_.allows_split(block)) return;
    const StageEstimate estimate = estimate_simt(geometry_, loop, block);
    if (!keep_if_cheapest(estimate)) return;
    best_rows_ = block.rows;
    best_.threads.block.back() = block.lanes;
    best_.threads.split = block.split;
    best_.threads.merge = block.merge;
    best_.threads.run = loop.run;
    best_.threads.unroll = estimate.unroll;
  }

  void search_splits(const ReductionLoop& loop, ThreadBlock block) {
    try_block(loop, block);
    const int64_t runs = ceil_div(loop.k, loop.run);
    const int64_t blocks = geometry_.elements / block.outputs();
    block.merge = loop.along_lanes ? Merge::kScratchAlongK : Merge::kScratch;
    for (block.split = std::min({geometry_.threads / blocks, runs, kMaxSplit}); block.split > 1; block.split /= 2)
      try_block(loop, block);

    const int subgroup = setting_.target.subgroup_size;
    if (is_contraction(geometry_.anchor()) || geometry_.threads % std::max(subgroup, 1) != 0) return;
    block.merge = Merge::kShuffle;
    for (block.split = 2; block.split <= subgroup && block.split < 2 * runs; block.split *= 2) try_block(loop, block);
  }

  void search_simt() {
    const ReductionLoop loop = geometry_.reduction_loop();
    const int64_t max_width = std::min(kMaxBlockWidth, geometry_.row_extent(1));
    const int64_t max_height = std::min(kMaxBlockHeight, geometry_.row_extent(0));
    for (int64_t lanes = std::gcd(geometry_.box.back(), kMaxBlockLanes); lanes >= geometry_.min_lanes; lanes /= 2) {
      for (int64_t x = 1; x <= max_width; ++x) {
        for (int64_t y = 1; y <= max_height; ++y) {
          if (const ThreadBlock block{{y, x}, lanes}; geometry_.allows_block(loop, block)) search_splits(loop, block);
        }
      }
    }
  }

  void search_mma_splits(const ReductionLoop& loop, kernels::MmaSchedule& schedule) {
    const int64_t steps = ceil_div(loop.k, schedule.shape.k);
    const int64_t longest =
        std::min(geometry_.threads / schedule.subgroup_size / geometry_.count_warp_tiles(schedule), steps);
    for (int64_t split = 1; split <= std::max<int64_t>(longest, 1); ++split) {
      schedule.split = split;
      const bool shortens = split == 1 || ceil_div(steps, split) < ceil_div(steps, split - 1);
      if (!shortens || !geometry_.allows_split(schedule)) continue;
      const StageEstimate estimate = estimate_mma(geometry_, loop, schedule);
      if (!keep_if_cheapest(estimate)) continue;
      best_.matrix = schedule;
      best_.matrix.unroll = estimate.unroll;
      best_.matrix.merge_lanes = geometry_.merge_lanes();
      best_.scratch_bytes = geometry_.scratch_bytes(schedule);
    }
  }

  void search_mma() {
    const ReductionLoop loop = geometry_.reduction_loop();
    kernels::MmaSchedule schedule{.shape = setting_.target.matrix.value_or(MmaShape{}),
                                  .subgroup_size = setting_.target.subgroup_size};
    if (!schedule.shape.known_lanes)
      schedule.rows = kernels::lay_out_rows(geometry_.box, geometry_.left_tile_steps(), schedule.shape.m);
    for (int64_t rows = 1; rows <= std::min(geometry_.count_row_fragments(schedule), kMaxRowFragments); ++rows) {
      for (int64_t columns = 1; columns <= kMaxColumnFragments; ++columns) {
        schedule.row_fragments = rows;
        schedule.column_fragments = columns;
        if (geometry_.allows_fragments(schedule)) search_mma_splits(loop, schedule);
      }
    }
  }

  const StageGeometry& geometry_;
  const StageSetting& setting_;
  const Stage& stage_;

  StagePlan best_;
  std::array<int64_t, 2> best_rows_ = {1, 1};
  double best_cost_ = std::numeric_limits<double>::infinity();
  uint64_t candidates_ = 0;  // A stored schedule's `variation` depends on their order.
};

}  // namespace

StagePlan plan_stage(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box) {
  const StageGeometry geometry(setting, stage, role, box);
  return StageSearch(geometry).search();
}

}  // namespace litefuse::compiler

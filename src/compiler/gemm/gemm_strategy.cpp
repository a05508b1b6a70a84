#include "compiler/gemm/gemm_strategy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/gemm/gemm_plan.h"

namespace litefuse::compiler {
namespace {

using kernels::MmaKind;

struct TileShape {
  int rows;
  int columns;
  int team_rows;
  int team_columns;
};

// Teams are subgroups.
constexpr auto kSubgroupTiles = std::to_array<TileShape>({{32, 32, 2, 2},
                                                          {64, 16, 4, 1},
                                                          {64, 32, 2, 2},
                                                          {32, 48, 2, 3},
                                                          {32, 64, 2, 2},
                                                          {64, 48, 4, 1},
                                                          {64, 64, 2, 2},
                                                          {64, 64, 2, 4},
                                                          {128, 32, 4, 1},
                                                          {64, 96, 2, 2},
                                                          {64, 128, 2, 2},
                                                          {64, 128, 2, 4},
                                                          {128, 64, 2, 2},
                                                          {128, 64, 4, 2},
                                                          {128, 96, 4, 2},
                                                          {128, 128, 2, 2},
                                                          {128, 128, 4, 2},
                                                          {256, 128, 4, 2}});
// Teams are threads.
constexpr auto kSimtTiles = std::to_array<TileShape>({{32, 32, 8, 8},
                                                      {32, 32, 16, 8},
                                                      {64, 32, 16, 8},
                                                      {32, 64, 8, 16},
                                                      {64, 64, 16, 16},
                                                      {64, 64, 8, 16},
                                                      {128, 32, 16, 8},
                                                      {128, 64, 16, 16},
                                                      {128, 64, 16, 8},
                                                      {128, 128, 16, 16}});

class GemmStrategy final : public Strategy {
 public:
  GemmStrategy(const FusionGroup& group, const Target& target, GemmGroup gemm)
      : group_(group), target_(target), gemm_(std::make_shared<const GemmGroup>(std::move(gemm))) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) override {
    return plan_gemm(group_, gemm_, target_, std::get<GemmSchedule>(schedule));
  }

  void search(const SearchOptions& options, const Evaluate& evaluate) override {
    // On those, shared memory is no faster than the caches.
    if ((target_.is_cpu || target_.is_mobile()) && options.variant != Variant::kPipelined) return;
    for (const MmaKind mma : {MmaKind::kWgmma, MmaKind::kWgmmaTf32x3}) {
      if (can_multiply_by(mma, *gemm_, target_)) search_warpgroup_tiles(mma, evaluate);
    }
    for (const MmaKind mma : {MmaKind::kMmaSync, MmaKind::kCooperative}) {
      if (can_multiply_by(mma, *gemm_, target_))
        search_tiles(mma, kSubgroupTiles, target_.subgroup_size,
                     gemm_->takes_bytes ? std::vector{16, 32} : std::vector{32, 64, 128}, evaluate);
    }
    if (can_multiply_by(MmaKind::kSimt, *gemm_, target_))
      search_tiles(MmaKind::kSimt, kSimtTiles, 1, {16, 32}, evaluate);
  }

 private:
  void search_tiles(MmaKind mma, std::span<const TileShape> tiles, int team_threads, const std::vector<int>& k_tiles,
                    const Evaluate& evaluate) const {
    for (const auto& [rows, columns, team_rows, team_columns] : tiles) {
      for (const int k_tile : k_tiles) {
        for (const int stages : target_.async_copies ? std::vector{2, 3, 4} : std::vector{1, 2})
          evaluate(
              GemmSchedule{mma, rows, columns, k_tile, team_rows * team_columns * team_threads, team_columns, stages});
      }
    }
  }

  // Widths that cover N with little waste.
  std::set<int> widths() const {
    const int64_t n = gemm_->size.n;
    std::set<int> widths;
    for (const int64_t widest : {32, 64, 96, 128, 192, 256}) {
      const int64_t even = ceil_div(n, ceil_div(n, widest));
      widths.insert(static_cast<int>(round_up(even, widest >= 64 ? 16 : 8)));
      if (n >= 64) widths.insert(static_cast<int>(round_up(even, 32)));
    }
    return widths;
  }

  void search_warpgroup_tiles(MmaKind mma, const Evaluate& evaluate) const {
    const auto [batches, m, n, k] = gemm_->size;
    for (const int columns : widths()) {
      for (const auto& [rows, consumers] : {std::pair{64, 128}, {128, 128}, {128, 256}, {192, 384}, {256, 256}}) {
        GemmSchedule schedule{mma, rows, columns, mma == MmaKind::kWgmma && !gemm_->takes_bytes ? 64 : 32, consumers};
        const int64_t tiles = batches * ceil_div(m, rows) * ceil_div(n, columns);
        for (; schedule.split_k <= 8; schedule.split_k *= 2) {
          // Split-K serves only to fill the device.
          const int64_t steps = ceil_div(k, int64_t{schedule.k_tile} * schedule.split_k);
          const bool is_small = tiles * schedule.split_k <= int64_t{2} * target_.compute_units;
          if (schedule.split_k > 1 && (!is_small || steps < 2)) break;
          const int all = static_cast<int>(std::clamp<int64_t>(steps, 2, 12));
          for (const int stages : std::set{3, 4, 6, is_small ? all : 6}) {
            schedule.stages = is_small ? std::min(stages, all) : stages;
            search_pipelines(schedule, tiles > target_.compute_units, evaluate);
          }
        }
      }
    }
  }

  void search_pipelines(GemmSchedule schedule, bool has_many_tiles, const Evaluate& evaluate) const {
    const bool has_view = gemm_->left.view || gemm_->right.view;
    for (const bool persistent : {false, true}) {
      if (persistent && !has_many_tiles) continue;
      schedule.persistent = persistent;
      schedule.producer = schedule.tensor_maps = schedule.multicast = false;
      if (schedule.mma == MmaKind::kWgmma) evaluate(schedule);
      schedule.producer = true;
      schedule.tensor_maps = has_view;
      // A strided view may still be of the wrong type or alignment for TMA.
      if (std::isinf(evaluate(schedule)) && std::exchange(schedule.tensor_maps, false)) evaluate(schedule);
      schedule.multicast = true;
      if (schedule.split_k == 1 && gemm_->size.m > schedule.rows) evaluate(schedule);
    }
  }

  const FusionGroup& group_;
  const Target& target_;
  std::shared_ptr<const GemmGroup> gemm_;
};

}  // namespace

std::unique_ptr<Strategy> make_gemm_strategy(const FusionGroup& group, const Target& target) {
  std::optional<GemmGroup> gemm = match_gemm(group, target);
  return gemm ? std::make_unique<GemmStrategy>(group, target, std::move(*gemm)) : nullptr;
}

}  // namespace litefuse::compiler

#include "compiler/schedule/gemm_sm90_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/fusion/op_kinds.h"
#include "ir/operand_tile.h"

namespace litefuse::compiler {
namespace {

using ir::kOperandTileK;
using ir::kOperandTileRows;
using ir::kWarpgroupThreads;

constexpr int64_t kWidestProduct = 256;
constexpr int64_t kMaxAccumulators = 128;
constexpr int64_t kOtherRegisters = 56;
constexpr int kMaxSlots = 12;
constexpr int kLargestCluster = 8;
constexpr double kTransposedSlowdown = 18;  // Each element of such an operand comes from a cache line of its own.

int64_t count_tiles(const Shape& shape, const Schedule& schedule) {
  return ceil_div(element_count(shape) / shape.back(), schedule.tile[0]) * ceil_div(shape.back(), schedule.tile[1]);
}

int64_t accumulators_of(const Schedule& schedule) { return element_count(schedule.tile) / schedule.threads; }

int64_t depth_of(const FusionGroup& group) {
  const Op& product = *std::ranges::find_if(group.graph.ops, is_contraction);
  return element_count(group.graph.shape(product.inputs[1])) / group.graph.shape(product.output).back();
}

bool has_valid_split(const Schedule& schedule) {
  return schedule.split == 1 || (schedule.split > 1 && kLargestCluster % schedule.split == 0 && !schedule.persistent &&
                                 schedule.tile[1] % (2 * kernels::kFragmentColumns) == 0);
}

bool is_well_formed(const Schedule& schedule, const Target& target) {
  return target.wgmma && schedule.tile.size() == 2 && has_valid_split(schedule) && schedule.slots >= 2 &&
         schedule.slots <= kMaxSlots && schedule.threads > 0 && schedule.threads % kWarpgroupThreads == 0 &&
         schedule.tile[0] > 0 && schedule.tile[0] <= target.max_workgroup_threads &&
         schedule.tile[0] % (schedule.threads / kWarpgroupThreads * kOperandTileRows) == 0 && schedule.tile[1] > 0 &&
         schedule.tile[1] <= kWidestProduct && schedule.tile[1] % kernels::kFragmentColumns == 0 &&
         accumulators_of(schedule) <= kMaxAccumulators &&
         (accumulators_of(schedule) + kOtherRegisters) * schedule.threads <= kRegistersPerUnit;
}

// Four bounds, in cycles, of which the largest counts most. The factors were fitted to trials on an H100, which they
// predict to 10%.
double predict(const FusionGroup& group, const Target& target, const KernelPlan& plan) {
  const Stage& stage = plan.stages->list[0];
  const Schedule& schedule = plan.schedule;
  const int64_t depth = depth_of(group);
  const int64_t channels = group.graph.shape(group.graph.ops[stage.anchor].inputs[0]).back();
  const bool is_copied = stage.left.bytes == 2 && stage.left.reads == 1 && channels % 8 == 0;
  const double slowdown = stage.dense_axis >= 0 ? kTransposedSlowdown : is_copied ? 1 : 3;
  const kernels::GemmSchedule pipeline = gemm_schedule_of(plan);
  const double panels = real(pipeline.k_tiles_of(depth));
  const double lead = real(pipeline.overlap(pipeline.k_tiles_of(depth), plan.rounds).lead);
  // A cluster needs neighbouring compute units, so large ones leave some unused.
  const int64_t units = std::max(target.compute_units * (schedule.split > 2 ? 17 : 20) / 20, 1);
  const int64_t tiles = ceil_div(plan.regions.grid[0], units);
  const double waves = real(ceil_div(tiles, plan.resident));
  const double sums = real(tiles * element_count(schedule.tile));
  const double outputs = sums / schedule.split;
  const double epilogue_bytes = std::max(stage.epilogue.bytes - 4, 0.0);  // Beyond a bias.

  const double latency =
      waves * (panels * (130 + 625 / lead) + (plan.rounds == 1 ? 350 : 0) + (epilogue_bytes > 0 ? 600 : 0));
  const double arithmetic = sums * panels / 24.6 + outputs * (stage.epilogue.instructions(8) + 16) / 385;
  const double fetched = real(tiles) * panels * kOperandTileK * 2;
  const double cache = fetched * real(schedule.tile[0]) * slowdown / 36 +
                       fetched * real(schedule.tile[1]) * std::max(1 - lead / (panels * waves), 0.0) / 170 +
                       outputs * (2 + epilogue_bytes) / 25;
  const Shape& shape = group.graph.shape(stage.root);
  const double bytes =
      std::min(count_activation_bytes(group),
               real(element_count(shape)) * (2 + epilogue_bytes + 2 * real(depth) / real(shape.back())));
  const double memory = bytes * std::clamp(0.75 * bytes / kCacheBytes - 0.5, 0.0, 1.0) / 1600;

  double cubes = 0;
  for (const double bound : {latency, arithmetic, cache, memory}) cubes += bound * bound * bound;
  const double merge = schedule.split > 1 ? 300 + 0.53 * sums : 0;
  return (1100 + std::cbrt(cubes) + merge + (2 * tiles > plan.resident ? 125 : 0)) * kCycle;
}

}  // namespace

std::vector<Schedule> gemm_schedules(const FusionGroup& group, const Target& target) {
  const Shape& shape = group.graph.shape(group.result());
  std::vector<Schedule> schedules;
  int64_t previous = 0;
  for (const int64_t widest : {32, 64, 96, 128, 192, 256}) {
    const int64_t columns = round_up(ceil_div(shape.back(), ceil_div(shape.back(), widest)), widest / 64 > 0 ? 16 : 8);
    if (std::exchange(previous, columns) == columns) continue;
    for (const auto& [rows, threads] : {std::pair{64, 128}, {128, 128}, {128, 256}, {192, 384}, {256, 256}}) {
      Schedule schedule{.tile = {rows, columns}, .threads = threads};
      const int64_t tiles = count_tiles(shape, schedule);
      for (; schedule.split <= kLargestCluster; schedule.split *= 2) {
        // A split serves only to fill the device.
        const int64_t panels = ceil_div(depth_of(group), kOperandTileK * schedule.split);
        if (schedule.split > 1 && (tiles * schedule.split > 2L * target.compute_units || panels < 2)) break;
        const bool is_small = tiles * schedule.split <= 2L * target.compute_units;
        const int all = static_cast<int>(std::clamp<int64_t>(panels, 2, kMaxSlots));
        for (const int slots : {3, 4, is_small ? all : 6}) {
          schedule.slots = is_small ? std::min(slots, all) : slots;
          for (const bool persistent : {true, false}) {
            schedule.persistent = persistent;
            if (is_well_formed(schedule, target)) schedules.push_back(schedule);
          }
        }
      }
    }
  }
  return schedules;
}

std::optional<KernelPlan> plan_gemm(const FusionGroup& group, const Target& target, const Stages& stages,
                                    const Schedule& schedule) {
  if (!is_well_formed(schedule, target)) return std::nullopt;
  const Shape& shape = group.graph.shape(group.result());
  const TensorId weights = group.graph.ops[stages.list[0].anchor].inputs[1];
  if (!stages.roles[weights].weights || shape.size() < 2) return std::nullopt;
  auto own = std::make_shared<Stages>(stages);
  own->roles[weights].element = ElementType::kF16;
  KernelPlan plan{.schedule = schedule, .stages = own};
  plan.regions.grid = {count_tiles(shape, schedule) * schedule.split, 1};
  plan.constants = lay_out_operand_tiles(group, *own, gemm_schedule_of(plan));
  plan.shared_bytes = gemm_schedule_of(plan).shared_bytes();
  plan.resident = resident_workgroups(target, schedule.threads, plan.shared_bytes,
                                      round_up(accumulators_of(schedule) + kOtherRegisters, int64_t{8}));
  const int64_t tiles = plan.regions.grid[0];
  const int64_t capacity = int64_t{target.compute_units} * plan.resident;
  if (schedule.persistent && tiles <= capacity) return std::nullopt;
  plan.workgroups_per_slice = schedule.persistent ? capacity : tiles;
  plan.rounds = ceil_div(tiles, plan.workgroups_per_slice);
  plan.microseconds = predict(group, target, plan);
  if (tiles <= target.compute_units) {
    // The group has its compute unit to itself, but for the next kernel.
    plan.resident = std::min(plan.resident, 2);
    plan.spare_registers =
        static_cast<int>(std::min(kRegistersPerUnit / plan.resident / schedule.threads, kMaxRegisters) -
                         kOtherRegisters - accumulators_of(schedule));
  }
  return plan;
}

kernels::GemmSchedule gemm_schedule_of(const KernelPlan& plan) {
  return {plan.schedule.tile[0], plan.schedule.tile[1], plan.schedule.slots,
          plan.workgroups(),     plan.schedule.split,   plan.spare_registers};
}

}  // namespace litefuse::compiler

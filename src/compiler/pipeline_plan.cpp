#include "compiler/pipeline_plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/panel.h"

namespace litefuse::compiler {
namespace {

using ir::kPanelDepth;
using ir::kPanelRows;
using ir::kWarpgroupThreads;

constexpr int64_t kWidestProduct = 256;
constexpr int64_t kMostAccumulators = 128;
constexpr int64_t kOtherRegisters = 56;
constexpr int kMostSlots = 8;

int64_t count_rows(const Shape& shape) { return element_count(shape) / shape.back(); }

int64_t accumulators_of(const Schedule& schedule) { return element_count(schedule.tile) / schedule.threads; }

bool is_well_formed(const Schedule& schedule, const Target& target) {
  return target.warpgroup_matrix && schedule.tile.size() == 2 && schedule.slots >= 2 && schedule.slots <= kMostSlots &&
         schedule.threads > 0 && schedule.threads % kWarpgroupThreads == 0 && schedule.tile[0] > 0 &&
         schedule.tile[0] <= target.max_group_threads &&
         schedule.tile[0] % (schedule.threads / kWarpgroupThreads * kPanelRows) == 0 && schedule.tile[1] > 0 &&
         schedule.tile[1] <= kWidestProduct && schedule.tile[1] % kernels::kFragmentColumns == 0 &&
         accumulators_of(schedule) <= kMostAccumulators &&
         (accumulators_of(schedule) + kOtherRegisters) * schedule.threads <= kRegistersPerUnit;
}

// Cycles on one compute unit, fitted on an H100. Groups that share it hide each other's waits.
double predict(const Group& group, const Target& target, const KernelPlan& plan) {
  constexpr double kProductsInCycle = 1700;
  constexpr double kFetchedBytesInCycle = 48;
  constexpr double kMemoryBytesInCycle = 1500;  // For the whole device.
  constexpr double kTrip = 1100;
  constexpr double kStep = 90;
  constexpr double kLaunch = 2200;
  const Stage& stage = plan.stages->list[0];
  const Schedule& schedule = plan.schedule;
  const Shape& shape = group.graph.shape(stage.root);
  const int64_t depth = element_count(group.graph.shape(group.graph.ops[stage.anchor].inputs[1])) / shape.back();
  const double panels = real(ceil_div(depth, kPanelDepth));
  const double outputs = real(element_count(schedule.tile));

  const bool is_copied = stage.left.bytes == 2 && stage.left.reads == 1 &&
                         group.graph.shape(group.graph.ops[stage.anchor].inputs[0]).back() % 8 == 0;
  const double step = std::max(outputs * kPanelDepth / kProductsInCycle,
                               real(schedule.tile[0] + schedule.tile[1]) * kPanelDepth * 2 / kFetchedBytesInCycle);
  const double lead = schedule.slots - (schedule.slots > 3 ? 2 : 1);
  const double lone_step = is_copied ? std::max(step + kStep, kTrip / lead) : step + 4 * kTrip;
  const double epilogue = outputs / 8 * (stage.epilogue.instructions(8) + 16) / 128 +
                          outputs * (2 + stage.epilogue.bytes / 4) / kFetchedBytesInCycle;
  const double busy = panels * step + epilogue;
  const double alone = panels * lone_step + epilogue + (schedule.persistent ? 1 : 2.5) * kTrip;

  const int64_t tiles = ceil_div(element_count(plan.regions.grid), int64_t{target.compute_units});
  const double compute = std::max(real(tiles) * busy + kTrip, real(ceil_div(tiles, int64_t{plan.resident})) * alone);
  const double bytes = count_activation_bytes(group);
  const double memory = bytes > kCacheBytes ? bytes / kMemoryBytesInCycle : 0;
  return (kLaunch + std::max(compute, memory) + 0.25 * std::min(compute, memory)) * kCycle;
}

}  // namespace

std::vector<Schedule> pipeline_schedules(const Group& group, const Target& target) {
  const Shape& shape = group.graph.shape(group.result());
  std::vector<Schedule> schedules;
  int64_t previous = 0;
  for (const int64_t widest : {32, 64, 96, 128, 192, 256}) {
    const int64_t columns = round_up(ceil_div(shape.back(), ceil_div(shape.back(), widest)), widest / 64 > 0 ? 16 : 8);
    if (std::exchange(previous, columns) == columns) continue;
    for (const auto& [rows, threads] : {std::pair{64, 128}, {128, 128}, {128, 256}, {192, 384}, {256, 256}}) {
      for (const int slots : {3, 4, 6}) {
        for (const bool persistent : {false, true}) {
          const Schedule schedule{
              .tile = {rows, columns}, .threads = threads, .persistent = persistent, .slots = slots};
          if (is_well_formed(schedule, target)) schedules.push_back(schedule);
        }
      }
    }
  }
  return schedules;
}

std::optional<KernelPlan> plan_pipeline(const Group& group, const Target& target, const Stages& stages,
                                        const Schedule& schedule) {
  if (!is_well_formed(schedule, target)) return std::nullopt;
  const Shape& shape = group.graph.shape(group.result());
  const TensorId weights = group.graph.ops[stages.list[0].anchor].inputs[1];
  if (!stages.roles[weights].weights || shape.size() < 2) return std::nullopt;
  auto own = std::make_shared<Stages>(stages);
  own->roles[weights].element = ElementType::kF16;
  KernelPlan plan{.schedule = schedule, .stages = own, .constants = lay_out_panels(group, *own, schedule.tile[1])};
  plan.regions.grid = {ceil_div(count_rows(shape), schedule.tile[0]) * ceil_div(shape.back(), schedule.tile[1]), 1};
  plan.shared_bytes = pipeline_of(plan).shared_bytes();
  plan.resident = resident_groups(target, schedule.threads, plan.shared_bytes,
                                  round_up(accumulators_of(schedule) + kOtherRegisters, int64_t{8}));
  const int64_t tiles = plan.regions.grid[0];
  const int64_t capacity = int64_t{target.compute_units} * plan.resident;
  if (schedule.persistent && tiles <= capacity) return std::nullopt;
  plan.groups_per_slice = schedule.persistent ? capacity : tiles;
  plan.rounds = ceil_div(tiles, plan.groups_per_slice);
  plan.microseconds = predict(group, target, plan);
  return plan;
}

kernels::PipelineSchedule pipeline_of(const KernelPlan& plan) {
  return {plan.schedule.tile[0], plan.schedule.tile[1], plan.schedule.slots, plan.groups()};
}

}  // namespace litefuse::compiler

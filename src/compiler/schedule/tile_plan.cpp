#include "compiler/schedule/tile_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/memory/packer.h"
#include "kernels/stages/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

constexpr int64_t kVectorBytes = 16;

// Schedules may come from a file.
bool is_well_formed(const TileSchedule& schedule, const Shape& shape, const Target& target) {
  const bool whole_subgroups = target.subgroup_size == 0 || schedule.threads % target.subgroup_size == 0;
  const bool one_place_for_weights = !schedule.share_weights || schedule.weight_memory == WeightMemory::kBuffer;
  return one_place_for_weights && schedule.threads > 0 && schedule.threads <= target.max_workgroup_threads &&
         whole_subgroups && std::ranges::equal(schedule.tile, shape, [](int64_t tile, int64_t extent) {
           return tile > 0 && tile <= extent;
         });
}

// An upper bound, for the busiest thread.
int64_t count_iterations(const TilePlan& plan) {
  // The loops that fetch weights and clear tiles move 16 bytes in each thread.
  const int64_t setup =
      plan.shared_bytes / (kVectorBytes * plan.schedule.threads) + 8 + 2 * std::ssize(plan.placements);
  int64_t per_tile = 2;
  for (const StagePlan& stage : plan.stage_plans) per_tile += stage.iterations;
  return setup + plan.tiles_per_workgroup * per_tile;
}

void size_tiles(TilePlan& plan) {
  for (const Stage& stage : plan.stages->list) {
    const Role& role = plan.stages->roles[stage.root];
    const Region& needed = plan.regions.needed[stage.root];
    StagePlacement& placement = plan.placements.emplace_back();
    if (!role.shared) continue;
    const int64_t lanes = kVectorBytes / byte_size(role.element);
    placement.pitch = needed.back().extent;
    // An odd number of vectors in a row spreads the rows over all banks.
    if (role.padded_rows && placement.pitch % (2 * lanes) == 0) placement.pitch += lanes;
    int64_t elements = placement.pitch;
    for (size_t axis = 0; axis + 1 < needed.size(); ++axis) elements *= needed[axis].extent;
    placement.tile_bytes = round_up(elements * byte_size(role.element), kVectorBytes);
    placement.cleared = role.zero_outside && needed != plan.regions.computed[stage.root];
  }
}

// Places barriers, and lets tiles share memory when a barrier parts the last read of one from the first write of
// another.
void place_in_shared_memory(TilePlan& plan) {
  const std::vector<Stage>& stages = plan.stages->list;
  std::vector<Lifetime> blocks(2 * stages.size());  // Each stage's tile and scratch.
  std::vector<size_t> tile_of(plan.stages->roles.size());
  int epoch = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    const Stage& stage = stages[i];
    const auto is_fresh = [&](TensorId id) { return blocks[tile_of[id]].first == epoch; };
    const bool splits = plan.stage_plans[i].scratch_parts > 0;
    const bool follows_inputs =
        i > 0 && plan.stages->roles[stages[i - 1].root].outside && !plan.stages->roles[stage.root].outside;
    plan.placements[i].barrier_before = follows_inputs || std::ranges::any_of(stage.operand_tiles, is_fresh) ||
                                        (!splits && std::ranges::any_of(stage.epilogue_tiles, is_fresh));
    if (plan.placements[i].barrier_before) ++epoch;
    for (const TensorId id : stage.operand_tiles) blocks[tile_of[id]].last = epoch;
    blocks[2 * i + 1] = {plan.stage_plans[i].scratch_bytes, epoch, epoch + 1};
    if (splits) ++epoch;
    for (const TensorId id : stage.epilogue_tiles) blocks[tile_of[id]].last = epoch;
    tile_of[stage.root] = 2 * i;
    blocks[2 * i] = {plan.placements[i].tile_bytes, epoch, epoch};
  }
  for (size_t i = 0; i < stages.size(); ++i) {
    if (plan.placements[i].cleared) blocks[2 * i] = {plan.placements[i].tile_bytes, 0, epoch};
  }
  const PackedBlocks packed = pack_blocks(blocks, kVectorBytes);
  for (size_t i = 0; i < stages.size(); ++i) {
    plan.placements[i].tile_offset = plan.shared_bytes + packed.offsets[2 * i];
    plan.placements[i].scratch_offset = plan.shared_bytes + packed.offsets[2 * i + 1];
  }
  plan.shared_bytes += packed.bytes;
}

// Fragments with hidden lanes are loaded whole, although their last rows may lie beyond the tile.
void cover_overruns(const FusionGroup& group, TilePlan& plan) {
  const std::vector<Stage>& stages = plan.stages->list;
  for (size_t i = 0; i < stages.size(); ++i) {
    const kernels::MmaSchedule& schedule = plan.stage_plans[i].matrix;
    if (!stages[i].matrix || schedule.shape.known_lanes) continue;
    const TensorId left = group.graph.ops[stages[i].anchor].inputs[0];
    const StagePlacement& tile = plan.placements[std::ranges::find(stages, left, &Stage::root) - stages.begin()];
    const int64_t end = tile.tile_offset + tile.tile_bytes + kernels::opaque_overrun_bytes(schedule, tile.pitch);
    plan.shared_bytes = std::max(plan.shared_bytes, end);
  }
}

int64_t registers_for(int64_t accumulators) { return std::min<int64_t>(48 + 3 * accumulators / 2, 160); }

// A kernel whose groups are all on the device at once may take half of the registers: the rest is for the next one.
void share_registers(TilePlan& plan, const Target& target, int64_t resident, int64_t accumulators) {
  constexpr int64_t kWorkingRegisters = 32;
  const int64_t groups = ceil_div(plan.workgroups, target.compute_units);
  if (!target.dependent_launch || groups > resident) return;
  const bool alone = plan.tiles_per_workgroup > 1 || plan.shared_bytes * groups > target.shared_bytes_per_unit * 3 / 4;
  const int64_t sharing = alone ? groups : 2 * groups;
  const int64_t registers = register_budget(target).among(sharing * plan.schedule.threads);
  if (registers < registers_for(accumulators)) return;
  plan.resident = static_cast<int>(sharing);
  plan.spare_registers = static_cast<int>(registers - kWorkingRegisters - 3 * accumulators / 2);
}

Occupancy fill_device(TilePlan& plan, const Target& target, int64_t resident) {
  const int64_t slices = plan.regions.grid.back();
  const int64_t tiles = element_count(plan.regions.grid) / slices;
  const int64_t capacity = target.compute_units * resident;
  plan.tiles_per_workgroup = plan.schedule.persistent ? ceil_div(tiles, std::max<int64_t>(capacity / slices, 1)) : 1;
  plan.workgroups_per_slice = ceil_div(tiles, plan.tiles_per_workgroup);
  plan.workgroups = plan.workgroups_per_slice * slices;
  return {real(ceil_div(plan.workgroups, capacity) * plan.tiles_per_workgroup),
          real(ceil_div(plan.workgroups, target.compute_units) * plan.tiles_per_workgroup)};
}

void count_work(const FusionGroup& group, const Target& target, TilePlan& plan, const Occupancy& occupancy) {
  Work& work = plan.work;
  const double workgroups_per_unit = occupancy.tiles_per_unit / real(plan.tiles_per_workgroup);
  work[kLaunches] = 1;
  work[kStartedSubgroups] = workgroups_per_unit * plan.schedule.threads / 32;
  for (size_t i = 0; i < plan.placements.size(); ++i) {
    work += plan.stage_plans[i].work;
    if (plan.placements[i].barrier_before) work[kBarriers] += occupancy.waves;
  }
  if (target.async_copies && plan.stages->roles[plan.stages->list[0].root].outside)
    work[kMemoryTrips] += occupancy.waves;
  count_traffic(group, target, plan, occupancy);
}

std::string join(const Shape& extents) {
  std::string text;
  for (const int64_t extent : extents) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text;
}

}  // namespace

TilePlanner::TilePlanner(const FusionGroup& group, const Target& target)
    : group_(group), target_(target), coefficients_(cost_coefficients(target, group.stores_fp16)) {}

std::shared_ptr<const Stages> TilePlanner::stages_for(const StageOptions& options) {
  auto& stages =
      stages_.at((options.matrix ? 4 : 0) + (options.share_inputs ? 2 : 0) + (options.share_weights ? 1 : 0));
  if (!stages) stages = std::make_shared<const Stages>(find_stages(group_, target_, options));
  return stages;
}

bool TilePlanner::can_use_tensor_cores() {
  return std::ranges::any_of(stages_for({true, true, true})->list, &Stage::matrix);
}

std::optional<TilePlan> TilePlanner::plan(const TileSchedule& schedule) {
  if (!is_well_formed(schedule, group_.graph.shape(group_.result()), target_)) return std::nullopt;
  const StageOptions options{schedule.matrix, schedule.share_inputs, schedule.share_weights};
  TilePlan plan;
  plan.schedule = schedule;
  plan.stages = stages_for(options);
  plan.threads = schedule.threads;
  plan.constant_space = schedule.weight_memory == WeightMemory::kConstantSpace;
  plan.coefficients = coefficients_;
  std::optional<Regions> regions = infer_regions(group_, *plan.stages, schedule.tile);
  if (!regions) return std::nullopt;
  plan.regions = std::move(*regions);
  std::optional<ConstantLayout> constants = lay_out_constants(group_, *plan.stages, plan.regions, schedule, target_);
  if (!constants) return std::nullopt;
  plan.constants = std::move(*constants);
  const auto images = std::ranges::count(plan.constants.placements, ConstantForm::kImage, &ConstantPlacement::form);
  if (!fits_bindings(group_, target_, plan.constants.bytes > 0, images)) return std::nullopt;
  plan.constant_bytes = plan.constants.bytes;
  for (size_t i = 0; i < plan.section_offsets.size(); ++i) {
    plan.section_offsets.at(i) = plan.shared_bytes;
    if (plan.constants.sections.at(i).shared) plan.shared_bytes += plan.constants.sections.at(i).bytes;
  }
  plan.mbarrier_offset = plan.shared_bytes;
  if (target_.bulk_copies && plan.shared_bytes > 0) plan.shared_bytes += kVectorBytes;
  size_tiles(plan);

  // Stages choose against a first guess of the occupancy, since their choices change it.
  int64_t guess = plan.shared_bytes;
  for (const StagePlacement& placement : plan.placements) guess += placement.tile_bytes;
  const Occupancy guessed =
      fill_device(plan, target_, resident_workgroups(target_, schedule.threads, guess, registers_for(8)));
  const int64_t scratch_limit =
      std::min(std::max(target_.max_shared_bytes - guess, int64_t{4096}), target_.max_shared_bytes / 4);
  const StageSetting setting{group_, target_, schedule, coefficients_, guessed, scratch_limit, plan.regions};
  int64_t accumulators = 0;
  for (const Stage& stage : plan.stages->list) {
    const Shape box = extents(plan.regions.computed[stage.root]);
    plan.stage_plans.push_back(plan_stage(setting, stage, plan.stages->roles[stage.root], box));
    accumulators = std::max(accumulators, plan.stage_plans.back().accumulators);
  }
  place_in_shared_memory(plan);
  cover_overruns(group_, plan);

  const int64_t resident =
      resident_workgroups(target_, schedule.threads, plan.shared_bytes, registers_for(accumulators));
  const Occupancy occupancy = fill_device(plan, target_, resident);
  share_registers(plan, target_, resident, accumulators);
  for (StagePlan& stage : plan.stage_plans) {
    for (const Count count : {kSerialInstructions, kBarriers, kMemoryTrips})
      stage.work[count] *= occupancy.waves / guessed.waves;
  }
  count_work(group_, target_, plan, occupancy);
  plan.work[kCrowding] = 2 * ceil_div(plan.workgroups, target_.compute_units) > resident ? 1 : 0;
  plan.microseconds = microseconds(plan.work, coefficients_);
  plan.iterations = count_iterations(plan);
  return plan;
}

std::vector<Variant> TilePlan::variants(const FusionGroup& group) const {
  std::vector<Variant> variants;
  const auto add_if = [&](bool applies, Variant variant) {
    if (applies && std::ranges::count(variants, variant) == 0) variants.push_back(variant);
  };
  for (size_t i = 0; i < stage_plans.size(); ++i) {
    const Stage& stage = stages->list[i];
    if (stage.anchor < 0) continue;
    const Op& op = group.graph.ops[stage.anchor];
    add_if(is_winograd_transform(op), Variant::kWinograd);
    if (!is_contraction(op)) continue;
    const Shape& block = stage_plans[i].threads.block;
    const bool several = !stage.matrix && element_count(block) > block.back();
    const bool streams = stages->roles[op.inputs[1]].weights && !schedule.share_weights;
    add_if(!stage.matrix && !several && stage.left.global, Variant::kDirect);
    add_if(several, Variant::kBlocked);
    add_if(!stage.matrix && !stage.left.global, Variant::kTiled);
    add_if(stage.matrix, Variant::kMatrix);
    add_if(streams && schedule.weight_memory == WeightMemory::kConstantSpace, Variant::kConstantWeights);
    add_if(streams && !stage.matrix && schedule.weight_memory == WeightMemory::kTexture, Variant::kTextureWeights);
  }
  return variants;
}

std::string TilePlan::describe(const FusionGroup& group) const {
  std::string text = "tile " + join(schedule.tile);
  if (tiles_per_workgroup > 1) text += fmt::format(" x{} in turn", tiles_per_workgroup);
  if (schedule.share_weights) text += ", shared weights";
  if (schedule.weight_memory == WeightMemory::kConstantSpace) text += ", constant weights";
  if (schedule.weight_memory == WeightMemory::kTexture) text += ", texture weights";
  text += ':';
  for (size_t i = 0; i < placements.size(); ++i) {
    const Stage& stage = stages->list[i];
    const kernels::MmaSchedule& matrix = stage_plans[i].matrix;
    const kernels::SimtSchedule& simt = stage_plans[i].threads;
    text += i == 0 ? " " : ", ";
    if (stage.anchor < 0) {
      text += stages->roles[stage.root].outside ? "load" : "map";
      continue;
    }
    text += name(group.graph.ops[stage.anchor].attributes) + ' ';
    text += stage.matrix ? "mma " + join({matrix.row_fragments, matrix.column_fragments}) : join(simt.block);
    if (const int64_t split = stage.matrix ? matrix.split : simt.split; split > 1) text += fmt::format("/{}", split);
  }
  return text;
}

std::vector<PackedConstant> TilePlan::packed_constants(const FusionGroup& group) const {
  std::vector<kernels::MmaSchedule> schedules(group.graph.ops.size());
  for (size_t i = 0; i < stage_plans.size(); ++i) {
    if (const Stage& stage = stages->list[i]; stage.matrix) schedules[stage.anchor] = stage_plans[i].matrix;
  }
  return list_packed_constants(group, *stages, regions, constants, schedules);
}

// The terms are in the order of Count, which has their names.
CostTerms TilePlan::cost_terms() const {
  CostTerms cost{.family = "tile"};
  for (size_t i = 0; i < work.counts.size(); ++i)
    cost.terms.push_back({"", Bound::kSerial, work.counts.at(i), coefficients.counts.at(i) / kCycle});
  return cost;
}

}  // namespace litefuse::compiler

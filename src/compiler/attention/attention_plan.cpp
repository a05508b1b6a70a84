#include "compiler/attention/attention_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/codegen/strided_view.h"
#include "compiler/cost/cost.h"
#include "compiler/cost/occupancy.h"
#include "ir/wgmma.h"

namespace litefuse::compiler {
namespace {

using kernels::AttentionConfig;
using kernels::MmaKind;

constexpr int kMaxStageKeys = 256;

bool is_well_formed(const AttentionSchedule& s, const Target& target) {
  for (const int field :
       {s.team_threads, s.team_queries, s.query_teams, s.key_splits, s.block_keys, s.blocks, s.stages}) {
    if (field < 1 || field > kMaxStageKeys) return false;
  }
  const int threads = s.team_threads * s.query_teams * s.key_splits;
  const bool has_producer = is_wgmma(s.mma);
  if (threads + (has_producer ? ir::kWarpgroupThreads : 0) > target.max_workgroup_threads ||
      s.key_splits * s.blocks * s.block_keys > kMaxStageKeys || (s.stages == 1 && target.async_copies)) {
    return false;
  }
  if (s.mma == MmaKind::kSimt) {
    // Shuffles need whole subgroups, also where only one split runs.
    const bool can_shuffle =
        s.team_threads <= target.subgroup_size && s.team_threads * s.query_teams % target.subgroup_size == 0;
    return std::has_single_bit(static_cast<unsigned>(s.team_threads)) && (s.team_threads == 1 || can_shuffle) &&
           s.team_queries <= 4 && s.block_keys % 4 == 0;
  }
  if (has_producer)
    return s.team_threads == ir::kWarpgroupThreads && s.team_queries == ir::kWgmmaRows &&
           s.block_keys % (s.mma == MmaKind::kWgmma ? 64 : 32) == 0;
  return s.team_threads == target.subgroup_size && s.team_queries % target.matrix->m == 0 &&
         s.team_queries <= 2 * target.matrix->m && s.block_keys % 16 == 0;
}

std::optional<MappedOperand> map_operand(const FusionGroup& group, TensorId id, const kernels::TileFormat& format) {
  const std::optional<StridedView> view = find_strided_view(group, id);
  if (!view) return std::nullopt;
  std::vector<size_t> axes;
  for (size_t axis = view->shape.size() - 2; axis-- > 0;) {
    if (view->shape[axis] > 1 && view->strides[axis] != 0) axes.push_back(axis);
  }
  std::optional<ir::TensorMap> map = tensor_map_of(*view, format.element, axes);
  if (!map) return std::nullopt;
  map->box_rows = format.rows();
  return MappedOperand{view->input, std::move(*map), std::move(axes)};
}

// Queries, scores, weights and outputs, and loads that wait in registers.
int64_t count_registers(const AttentionConfig& config, bool has_score_steps) {
  // Weights in two parts, and outputs with a block's high and low sums.
  if (config.mma == MmaKind::kWgmmaTf32x3) return config.block_keys + config.value_tile.outer * 3 / 2 + 32;
  const int64_t head = config.key_tile.k;
  const int64_t scores = config.block_keys * (config.mma == MmaKind::kSimt ? config.team_threads : 1);
  const int64_t in_row = config.mma == MmaKind::kSimt          ? head + scores
                         : config.mma == MmaKind::kCooperative ? head / 2 + config.value_tile.outer + scores
                                                               : head / 2 + scores * 3 / 2;
  const int64_t waiting = config.pipeline.async_copies ? 0 : config.stage_bytes() / 4 / config.threads();
  return (in_row + config.value_tile.outer) * config.team_queries / config.team_threads + waiting +
         (has_score_steps          ? 32
          : config.block_keys > 64 ? 16
                                   : 24);
}

AttentionConfig configure(const FusionGroup& group, const Target& target, const AttentionSchedule& schedule) {
  const Op& op = group.graph.ops.back();
  const auto& attention = *op.as<op::Attention>();
  const Shape& result = group.graph.shape(op.output);
  const Shape& keys = group.graph.shape(op.inputs[1]);
  const bool is_simt = schedule.mma == MmaKind::kSimt;
  const bool is_split = schedule.mma == MmaKind::kWgmmaTf32x3;
  const bool has_producer = is_wgmma(schedule.mma);
  const std::array transposed = {!attention.transpose_keys, !attention.transpose_values};
  const ElementType element = is_simt || is_split ? ElementType::kF32 : ElementType::kF16;
  const kernels::TileLayout layout = has_producer ? kernels::TileLayout::kSwizzled : kernels::TileLayout::kPadded;
  const int64_t unit = is_simt ? 4 * schedule.team_threads : 16;
  const int64_t stage_keys = int64_t{schedule.key_splits} * schedule.blocks * schedule.block_keys;
  const int64_t key_count = keys[keys.size() - (attention.transpose_keys ? 2 : 1)];
  return {.batch = Shape(result.begin(), result.end() - 2),
          .queries = result[result.size() - 2],
          .keys = key_count,
          .value_size = result.back(),
          .mma = schedule.mma,
          .fragment = target.matrix.value_or(MmaShape{}),
          .team_threads = schedule.team_threads,
          .team_queries = schedule.team_queries,
          .query_teams = schedule.query_teams,
          .key_splits = schedule.key_splits,
          .block_keys = schedule.block_keys,
          .key_tile = {element, stage_keys, round_up(group.graph.shape(op.inputs[0]).back(), unit), layout,
                       transposed[0] && !is_split},
          .value_tile = {element, round_up(result.back(), unit), stage_keys, layout, transposed[1] && !is_split},
          .transposes = is_split ? transposed : std::array<bool, 2>{},
          .pipeline = {.stages = schedule.stages,
                       .steps = ceil_div(key_count, stage_keys),
                       .consumers = schedule.team_threads * schedule.query_teams * schedule.key_splits,
                       .has_producer = has_producer,
                       .async_copies = target.async_copies,
                       .async_mma = has_producer && !is_split}};
}

}  // namespace

MmaKind attention_mma(const FusionGroup& group, const Target& target) {
  const std::vector<TensorId>& inputs = group.graph.ops.back().inputs;
  const bool takes_fp16 = std::none_of(inputs.begin(), inputs.begin() + 3,
                                       [&](TensorId id) { return group.ranges[id] == Range::kLarge; }) &&
                          group.ranges[group.result()] != Range::kLarge;
  if (!takes_fp16 || !target.matrix) return target.wgmma ? MmaKind::kWgmmaTf32x3 : MmaKind::kSimt;
  if (target.matrix->known_lanes) return target.wgmma ? MmaKind::kWgmma : MmaKind::kMmaSync;
  return target.subgroup_size % target.matrix->m == 0 ? MmaKind::kCooperative : MmaKind::kSimt;
}

std::shared_ptr<const AttentionPlan> plan_attention(const FusionGroup& group, const Target& target,
                                                    const AttentionSchedule& schedule) {
  const MmaKind fastest = attention_mma(group, target);
  const bool is_offered = schedule.mma == fastest || schedule.mma == MmaKind::kSimt ||
                          (schedule.mma == MmaKind::kMmaSync && fastest == MmaKind::kWgmma);
  if (!is_offered || !is_well_formed(schedule, target)) return nullptr;
  const Op& op = group.graph.ops.back();
  auto plan = std::make_shared<AttentionPlan>();
  AttentionConfig& config = plan->config = configure(group, target, schedule);
  plan->score_steps = static_cast<int>(op.as<op::Attention>()->steps.size());
  if (op.as<op::Attention>()->has_key_limit) plan->attended_share = 0.25;
  plan->workgroups = config.workgroups();

  int64_t producer_registers = 0;
  if (schedule.mma == MmaKind::kWgmmaTf32x3) {
    // A stage's loads wait in its registers.
    producer_registers = round_up(config.stage_bytes() / 8 / ir::kWarpgroupThreads + 40, int64_t{8});
  } else if (config.pipeline.has_producer) {
    plan->mapped = {map_operand(group, op.inputs[1], config.key_tile),
                    map_operand(group, op.inputs[2], config.value_tile)};
    producer_registers = plan->mapped[0] && plan->mapped[1] ? 24 : 72;
    // Floats that are rounded on their way would wait in more registers than the producer has.
    for (const TensorId id : {op.inputs[1], op.inputs[2]}) {
      const std::optional<StridedView> view = find_strided_view(group, id);
      if (view && view->element == ElementType::kF32) return nullptr;
    }
  }
  // Plain threads may spill, so that there is a kernel for every head size.
  const int64_t needed = count_registers(config, plan->score_steps > 0);
  const auto wanted = static_cast<int>(std::min<int64_t>(ceil_div(plan->workgroups, target.compute_units), 16));
  const RegisterBudget budget = register_budget(target);
  const bool may_spill = schedule.mma == MmaKind::kSimt;
  const RegisterNeeds needs{
      may_spill ? std::min(needed, budget.per_thread) : needed, producer_registers,
      config.pipeline.has_producer ? std::max(config.block_keys, config.value_tile.outer) / 2 + 16 : 0};
  const std::optional<Residency> residency =
      find_residency(target, config.shared_bytes(), config.pipeline.consumers, needs, wanted);
  if (!residency || residency->shares.producer > budget.per_unit / config.threads() / residency->workgroups)
    return nullptr;
  config.pipeline.registers = residency->shares;
  plan->resident = residency->workgroups;

  ConstantBlock block;
  block.add_the_rest(group, [&](TensorId id) { return group.graph.tensors[id].type; });
  plan->constants = std::move(block.constants);
  plan->constant_bytes = block.bytes;
  plan->threads = config.threads();
  plan->shared_bytes = config.shared_bytes();
  plan->iterations = config.pipeline.steps * (schedule.blocks + 2) + schedule.key_splits + 3;
  plan->compute_units = target.compute_units;
  const double spilling = std::max(real(needed) / real(budget.per_thread), 1.0);
  plan->microseconds = plan->cost_terms().cycles() * spilling * spilling * kCycle +
                       (target.dependent_launch ? 0 : extra_launch_microseconds(target));
  return fits_bindings(group, target, plan->constant_bytes > 0) ? plan : nullptr;
}

std::string AttentionPlan::describe(const FusionGroup& /*group*/) const {
  std::string text = fmt::format("flash attention, {}x{} queries by {}x{} keys", config.query_teams,
                                 config.team_queries, config.blocks_in_stage(), config.block_keys);
  if (config.key_splits > 1) text += fmt::format(", keys split {}", config.key_splits);
  text += fmt::format(": {}, {} stages", name(config.mma), config.pipeline.stages);
  return mapped[0] || mapped[1] ? text + ", TMA" : text;
}

}  // namespace litefuse::compiler

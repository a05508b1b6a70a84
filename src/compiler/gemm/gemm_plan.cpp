#include "compiler/gemm/gemm_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/cost/cost.h"
#include "compiler/cost/occupancy.h"
#include "ir/wgmma.h"
#include "kernels/gemm/gemm.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::compiler {
namespace {

using kernels::GemmConfig;
using kernels::kFragmentColumns;
using kernels::MmaKind;
using kernels::TileLayout;

constexpr int kMaxStages = 12;
constexpr int kMaxCluster = 8;
constexpr int kMaxTileExtent = 256;
constexpr int64_t kMaxAccumulators = 144;
constexpr int64_t kFullInterleave = 4;

bool is_in_range(const GemmSchedule& s, const Target& target) {
  const auto within = [](int value, int highest) { return value >= 1 && value <= highest; };
  const bool needs_hopper = s.split_k > 1 || s.producer || s.tensor_maps || s.multicast;
  return within(s.rows, kMaxTileExtent) && within(s.columns, kMaxTileExtent) && within(s.k_tile, kMaxTileExtent) &&
         within(s.consumers + (s.producer ? ir::kWarpgroupThreads : 0), target.max_workgroup_threads) &&
         s.consumers > 0 && within(s.team_columns, s.consumers) && within(s.stages, kMaxStages) && s.split_k >= 1 &&
         kMaxCluster % s.split_k == 0 && (s.stages > 1 || !target.async_copies) && (is_wgmma(s.mma) || !needs_hopper) &&
         (s.split_k == 1 || !(s.persistent || s.multicast)) && (s.producer || !s.multicast);
}

// Whether the tile divides into whole instructions for each team.
bool divides_evenly(const GemmConfig& config) {
  if (config.pipeline.consumers % (config.team_threads() * config.team_columns) != 0) return false;
  MmaShape unit = config.fragment;
  if (is_wgmma(config.mma)) unit = {ir::kWgmmaRows, kFragmentColumns, static_cast<int>(config.left.pitch())};
  if (config.mma == MmaKind::kSimt) unit = {1, 4, 4};
  if (config.takes_bytes() && config.mma == MmaKind::kWgmma) unit.n *= 2;
  if (is_wgmma(config.mma) &&
      (config.team_columns > 1 || config.left.k * byte_size(config.left.element) != ir::kSwizzleBytes))
    return false;
  if (config.mma == MmaKind::kWgmmaTf32x3 && config.left.outer != config.team_rows() * unit.m) return false;
  return config.left.outer % (config.team_rows() * unit.m) == 0 &&
         config.right.outer % (config.team_columns * unit.n) == 0 && config.left.k % unit.k == 0;
}

int64_t accumulators_of(const GemmConfig& config) {
  return config.left.outer * config.right.outer / config.pipeline.consumers *
         (config.mma == MmaKind::kWgmmaTf32x3 ? 3 : 1);
}

// Beside the accumulators: fragments, addresses, the epilogue, and loads that wait in registers.
int64_t working_registers(const GemmPlan& plan) {
  const GemmConfig& config = plan.config;
  int64_t registers = config.mma == MmaKind::kWgmma && !config.norm ? 56 : 72;
  for (const auto& [loader, format] : {std::pair(plan.left_loader, config.left), {plan.right_loader, config.right}}) {
    const bool waits_in_registers =
        loader > Loader::kCopy || (loader == Loader::kCopy && !config.pipeline.async_copies);
    if (waits_in_registers && !is_wgmma(config.mma))
      registers += format.outer * format.k * byte_size(format.element) / 4 / config.threads();
  }
  return registers;
}

int64_t producer_registers(const GemmPlan& plan) {
  if (!plan.config.pipeline.has_producer) return 0;
  const Loader hardest = std::max(plan.left_loader, plan.right_loader);
  return hardest > Loader::kCopy ? 104 : hardest == Loader::kCopy ? 56 : 24;
}

// A thread loads 16 bytes of codes at a time, and a producer those of several steps, in as many registers as it has.
void plan_unpacking(GemmPlan& plan) {
  constexpr int64_t kLoadBits = 128;
  constexpr int64_t kBatchRegisters = 64;
  GemmConfig& config = plan.config;
  kernels::Pipeline& pipeline = config.pipeline;
  plan.right_loader = Loader::kUnpack;
  const int64_t lanes = 16 / byte_size(config.right.element);
  const int64_t threads = pipeline.has_producer ? ir::kWarpgroupThreads : pipeline.consumers;
  const int64_t vectors = std::max<int64_t>(config.right.outer * config.right.k / lanes / threads, 1);
  config.right_order.run =
      std::gcd(std::gcd(kLoadBits / plan.gemm->code_bits / lanes, config.right.k / lanes), vectors);
  if (!pipeline.has_producer || plan.left_loader == Loader::kConvert) return;
  const int64_t registers = ceil_div(vectors * lanes * plan.gemm->code_bits, int64_t{32}) +
                            (plan.gemm->scales_columns ? 0 : vectors / config.right_order.run);
  constexpr int64_t kMaxBatch = 4;
  pipeline.batch = std::clamp<int64_t>(kBatchRegisters / registers, 1, std::min<int64_t>(kMaxBatch, pipeline.steps));
}

void choose_loaders(GemmPlan& plan, const GemmSchedule& schedule) {
  const GemmGroup& gemm = *plan.gemm;
  GemmConfig& config = plan.config;
  const auto choose = [&](const GemmOperandSource& operand, const kernels::TileFormat& format, bool is_scattered) {
    if (schedule.tensor_maps && plan.tensor_map(operand, format)) return Loader::kTensorMap;
    const bool is_copied = operand.cost.bytes == real(byte_size(format.element)) && operand.cost.reads == 1 &&
                           operand.is_aligned && !is_scattered;
    return is_copied ? Loader::kCopy : Loader::kConvert;
  };
  plan.left_loader = choose(gemm.left, config.left, gemm.left_is_scattered);
  plan.right_loader = config.right_parts() > 1 ? Loader::kConvert : choose(gemm.right, config.right, false);
  if (is_wgmma(config.mma) && gemm.right_is_weights) {
    plan.right_loader = Loader::kPacked;
    config.right.layout = TileLayout::kCoreMatrices;
    config.right.transposed = false;
  }
  if (gemm.dequantize >= 0) plan_unpacking(plan);
  // wgmma cannot transpose TF32, so the loader does.
  if (config.right_parts() > 1) config.right_order.down_columns = std::exchange(config.right.transposed, false);
}

// Large weights are packed alike for every tile, so that kernels can share them.
int64_t choose_interleave(const GemmPlan& plan) {
  constexpr int64_t kLargeWeights = int64_t{1} << 18;
  const GemmConfig& config = plan.config;
  const bool has_known_lanes = is_wgmma(config.mma) || config.mma == MmaKind::kMmaSync;
  if (!has_known_lanes || config.right.transposed || plan.right_loader == Loader::kTensorMap) return 1;
  if (plan.right_loader == Loader::kPacked && config.size.n * config.size.k >= kLargeWeights) return kFullInterleave;
  return std::gcd(config.right.outer / config.team_columns / kFragmentColumns, kFullInterleave);
}

bool loaders_fit(const GemmPlan& plan, const GemmSchedule& schedule) {
  const GemmConfig& config = plan.config;
  const bool has_map = plan.left_loader == Loader::kTensorMap || plan.right_loader == Loader::kTensorMap;
  const int64_t columns = config.right.outer / config.team_columns;
  // A batch that fills the whole ring has constant addresses.
  const kernels::Pipeline& pipeline = config.pipeline;
  return has_map == schedule.tensor_maps &&
         (pipeline.batch == 1 || pipeline.stages <= std::max<int64_t>(pipeline.batch, 3)) &&
         (config.interleave == 1 || columns % (config.interleave * kFragmentColumns) == 0) &&
         (schedule.split_k == 1 || config.interleave > 1) &&
         (!schedule.multicast || plan.right_loader == Loader::kPacked);
}

// Gives false if the schedule's persistence changes nothing, or if its registers do not suffice.
bool fill_device(GemmPlan& plan, const Target& target, const GemmSchedule& schedule) {
  GemmConfig& config = plan.config;
  kernels::Pipeline& pipeline = config.pipeline;
  const int64_t needed = round_up(accumulators_of(config) + working_registers(plan), int64_t{8});
  const auto residency_of = [&](int wanted) {
    const RegisterNeeds needs{needed, producer_registers(plan), is_wgmma(config.mma) ? config.right.outer / 2 : 0};
    return find_residency(target, config.shared_bytes(), pipeline.consumers, needs, wanted);
  };
  pipeline.iterations = schedule.persistent ? 2 : 1;  // For now: shared memory depends on whether there are several.
  std::optional<Residency> residency = residency_of(pipeline.has_producer ? 2 : 32);
  if (!residency) return false;
  plan.resident = residency->workgroups;
  const int64_t wanted = config.tiles() * config.split_k;
  const int64_t capacity =
      std::max<int64_t>(int64_t{target.compute_units} * plan.resident / pipeline.cluster, 1) * pipeline.cluster;
  if (schedule.persistent && wanted <= capacity) return false;
  config.workgroups = schedule.persistent ? capacity : wanted;
  pipeline.iterations = ceil_div(wanted, config.workgroups);
  // A workgroup that has its compute unit to itself leaves room for the next kernel, and uses the other registers.
  const bool is_alone = wanted <= target.compute_units;
  if (is_alone) residency = residency_of(2);
  plan.launch_bound = residency->workgroups;
  pipeline.registers = residency->shares;
  const auto spare = static_cast<int>(residency->consumer_registers - needed);
  if (is_alone && !pipeline.has_producer && target.dependent_launch) pipeline.spare_registers = spare;
  if (is_wgmma(config.mma) && (pipeline.has_producer || config.split_k > 1)) config.early_load_registers = spare;
  return true;
}

}  // namespace

bool can_multiply_by(MmaKind mma, const GemmGroup& gemm, const Target& target) {
  // With fewer terms, the FMA kernel's error is less than half of the split's.
  constexpr int64_t kMinSplitK = 96;
  const bool has_fp16 = gemm.takes_fp16 && target.matrix;
  if (gemm.norm && mma != MmaKind::kWgmma) return false;
  if (gemm.takes_bytes)
    return mma == (target.wgmma ? MmaKind::kWgmma : target.matrix ? MmaKind::kMmaSync : MmaKind::kSimt);
  switch (mma) {
    case MmaKind::kWgmma: return has_fp16 && target.wgmma;
    case MmaKind::kWgmmaTf32x3: return !has_fp16 && target.wgmma && gemm.size.k >= kMinSplitK;
    case MmaKind::kMmaSync: return has_fp16 && target.matrix->known_lanes && !target.wgmma;
    case MmaKind::kCooperative:
      return has_fp16 && !target.matrix->known_lanes && target.subgroup_size % target.matrix->m == 0;
    case MmaKind::kSimt: return !has_fp16;
    default: return false;
  }
}

std::shared_ptr<const GemmPlan> plan_gemm(const FusionGroup& group, std::shared_ptr<const GemmGroup> gemm,
                                          const Target& target, const GemmSchedule& schedule) {
  if (!can_multiply_by(schedule.mma, *gemm, target) || !is_in_range(schedule, target)) return nullptr;
  const bool floats = schedule.mma == MmaKind::kSimt || schedule.mma == MmaKind::kWgmmaTf32x3;
  const ElementType element = gemm->takes_bytes ? ElementType::kI32 : floats ? ElementType::kF32 : ElementType::kF16;
  const TileLayout layout = is_wgmma(schedule.mma) ? TileLayout::kSwizzled : TileLayout::kPadded;
  auto plan = std::make_shared<GemmPlan>();
  GemmConfig& config = plan->config;
  config = {.size = gemm->size,
            .mma = schedule.mma,
            .fragment = target.matrix.value_or(MmaShape{}),
            .subgroup_size = target.subgroup_size,
            .left = {element, schedule.rows, schedule.k_tile, layout},
            .right = {element, schedule.columns, schedule.k_tile, layout, gemm->right_is_transposed},
            .team_columns = schedule.team_columns,
            .split_k = schedule.split_k,
            .pipeline = {.stages = schedule.stages,
                         .steps = ceil_div(gemm->size.k, int64_t{schedule.k_tile} * schedule.split_k),
                         .consumers = schedule.consumers,
                         .has_producer = schedule.producer,
                         .async_copies = target.async_copies,
                         .async_mma = schedule.mma == MmaKind::kWgmma,
                         .cluster = schedule.multicast ? 2 : schedule.split_k,
                         .multicasts = schedule.multicast}};
  config.norm = gemm->norm;
  if (schedule.mma == MmaKind::kWgmmaTf32x3 && !schedule.producer) return nullptr;
  if (gemm->norm && schedule.split_k > 1) return nullptr;
  // Joining several reads takes more registers than a producer has.
  if (schedule.producer && schedule.mma == MmaKind::kWgmma && gemm->left.cost.reads > 1) return nullptr;
  if (!divides_evenly(config) || accumulators_of(config) > kMaxAccumulators) return nullptr;
  plan->gemm = std::move(gemm);
  choose_loaders(*plan, schedule);
  config.interleave = choose_interleave(*plan);
  if (!loaders_fit(*plan, schedule) || !fill_device(*plan, target, schedule)) return nullptr;

  plan->threads = config.threads();
  plan->workgroups = config.workgroups;
  plan->shared_bytes = config.shared_bytes();
  plan->constant_bytes = plan->constant_block(group).bytes;
  plan->iterations = config.pipeline.iterations *
                         (config.pipeline.steps * (schedule.mma == MmaKind::kSimt ? schedule.k_tile / 4 + 2 : 1) + 3) +
                     1;
  plan->compute_units = target.compute_units;
  plan->microseconds =
      plan->cost_terms().cycles() * kCycle + (target.dependent_launch ? 0 : extra_launch_microseconds(target));
  return fits_bindings(group, target, plan->constant_bytes > 0) ? plan : nullptr;
}

std::optional<ir::TensorMap> GemmPlan::tensor_map(const GemmOperandSource& operand,
                                                  const kernels::TileFormat& format) const {
  std::optional<ir::TensorMap> map = operand.view ? tensor_map_of(*operand.view, format.element, {0}) : std::nullopt;
  if (map) map->box_rows = format.rows();
  return map;
}

ConstantBlock GemmPlan::constant_block(const FusionGroup& group) const {
  ConstantBlock block;
  if (right_loader == Loader::kPacked) {
    const auto [batches, m, n, k] = config.size;
    const bool transposed = gemm->right_is_transposed;
    const int64_t bytes = kernels::packed_elements(config) * byte_size(config.right.element);
    block.add(group,
              {.tensor = gemm->right.tensor,
               .shape = transposed ? Shape{k, n} : Shape{n, k},
               .packing = {{0, 0}, kernels::packed_tile_order(config, transposed ? 1 : 0)},
               .element = config.right.element,
               .tf32_lows = config.right_parts() > 1 ? bytes : 0},
              config.right_parts() * bytes);
  }
  block.add_the_rest(group, [&](TensorId id) { return gemm->elements[id]; });
  return block;
}

std::string GemmPlan::describe(const FusionGroup& /*group*/) const {
  const kernels::Pipeline& pipeline = config.pipeline;
  std::string text = fmt::format("tile {}x{}x{}", config.left.outer, config.right.outer,
                                 config.left.k * (config.takes_bytes() ? 4 : 1));
  if (pipeline.iterations > 1) text += fmt::format(" x{} in turn", pipeline.iterations);
  if (config.split_k > 1) text += fmt::format(", split-K {}", config.split_k);
  const bool has_dots = config.takes_bytes() && config.mma == MmaKind::kSimt;
  text += fmt::format(": {}{}, {} stages", config.takes_bytes() ? "int8 " : "",
                      has_dots ? "dot products" : name(config.mma), pipeline.stages);
  if (config.norm) text += ", norm";
  if (pipeline.has_producer) text += ", producer";
  if (left_loader == Loader::kTensorMap || right_loader == Loader::kTensorMap) text += ", TMA";
  return pipeline.multicasts ? text + ", multicast" : text;
}

}  // namespace litefuse::compiler

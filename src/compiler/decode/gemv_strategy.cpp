// Enumerates and costs the schedules of a GEMV.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/cost/cost.h"
#include "compiler/cost/occupancy.h"
#include "compiler/decode/gemv_plan.h"
#include "compiler/decode/strategies.h"
#include "kernels/workgroup_reduce.h"

namespace litefuse::compiler {
namespace {

constexpr int kMaxThreads = 512;
constexpr int64_t kMaxSums = 32;  // In one thread.

constexpr std::array<std::string_view, 1> kFamilies = {"gemv"};

// Fitted on an H100, within whole decode steps. GemvPlan::cost_terms counts them in this order.
// clang-format off
constexpr auto kCoefficients = std::to_array<CostCoefficient<kFamilies.size()>>({
    {"launches",            Bound::kSerial,     {872}},
    {"subgroups",           Bound::kSerial,     {11.2}},
    {"memory_trips",        Bound::kSerial,     {704}},
    {"serial_instructions", Bound::kSerial,     {2.13}},
    {"exposed_bytes",       Bound::kSerial,     {0.00425}},
    {"issued_instructions", Bound::kArithmetic, {0.334}},
    {"input_accesses",      Bound::kArithmetic, {0.626}},
    {"unit_bytes",          Bound::kMemory,     {0.06}},
    {"bytes_over_lanes",    Bound::kMemory,     {0.08}},
});
// clang-format on

int64_t count_registers(const kernels::GemvConfig& config, const GemvGroup& gemv) {
  const int64_t loads = config.early_iterations() * config.columns * config.matrices;
  const int64_t inputs = std::min<int64_t>(config.rows * config.vector / (config.pair_distance > 0 ? 2 : 1), 48);
  return round_up(
      24 + loads * (gemv.has_block_scales ? 5 : 4) + inputs + config.matrices * config.rows * config.columns, 8);
}

class GemvStrategy final : public Strategy {
 public:
  GemvStrategy(const FusionGroup& group, const Target& target, GemvGroup gemv)
      : group_(group), target_(target), gemv_(std::move(gemv)), constant_bytes_(row_major_constants(group).bytes) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& any) override {
    const auto& schedule = std::get<GemvSchedule>(any);
    const int64_t matrices = std::ssize(gemv_.streams);
    const auto is_in_range = [](int value) { return value >= 1 && value <= kMaxThreads; };
    if (!is_in_range(schedule.lanes) || !is_in_range(schedule.column_teams) || !is_in_range(schedule.columns) ||
        schedule.columns * matrices * gemv_.rows > kMaxSums || (schedule.stages_input && gemv_.vector % 4 != 0)) {
      return nullptr;
    }
    auto plan = std::make_shared<GemvPlan>();
    plan->gemv = gemv_;
    const kernels::GemvConfig& config = plan->config = {.rows = gemv_.rows,
                                                        .k = gemv_.k,
                                                        .n = gemv_.n,
                                                        .matrices = matrices,
                                                        .vector = gemv_.vector,
                                                        .lanes = schedule.lanes,
                                                        .column_teams = schedule.column_teams,
                                                        .columns = schedule.columns,
                                                        .stages_input = schedule.stages_input,
                                                        .subgroup_size = target_.subgroup_size,
                                                        .pair_distance = pair_distance(schedule)};
    plan->threads = config.threads();
    if (plan->threads > std::min(kMaxThreads, target_.max_workgroup_threads)) return nullptr;
    plan->workgroups = config.workgroups();
    plan->shared_bytes =
        config.shared_bytes() + std::ssize(gemv_.reductions) *
                                    kernels::workgroup_reduce_bytes(kMaxGemvRows, plan->threads, target_.subgroup_size);
    plan->iterations = config.iterations() + config.lanes + count_prologue_passes(*plan);
    plan->constant_bytes = constant_bytes_;
    plan->compute_units = target_.compute_units;
    const int64_t registers = count_registers(config, gemv_);
    if (registers * plan->threads > register_budget(target_).per_unit) return nullptr;
    plan->resident = resident_workgroups(target_, plan->threads, plan->shared_bytes, registers);
    plan->microseconds =
        plan->cost_terms().cycles() * kCycle + (target_.dependent_launch ? 0 : extra_launch_microseconds(target_));
    // A CPU driver compiles slowly, so it gets short code.
    if (target_.is_cpu) plan->microseconds += real(config.early_iterations() * config.columns * matrices);
    return fits_bindings(group_, target_, constant_bytes_ > 0) ? plan : nullptr;
  }

  void search(const SearchOptions& /*options*/, const Evaluate& evaluate) override {
    const int64_t vectors = gemv_.k / gemv_.vector;
    std::set<int> lane_counts = {8, 16, 32, 64, 128, 256};
    for (const int64_t iterations : {1, 2, 3, 4, 6, 8}) {
      const int64_t lanes = std::min<int64_t>(ceil_div(vectors, iterations), kMaxThreads);
      lane_counts.insert({static_cast<int>(lanes), static_cast<int>(round_up(lanes, 8))});
    }
    for (const int lanes : lane_counts) {
      if (lanes > vectors || (lanes < 8 && lanes < vectors)) continue;
      std::set<int> team_counts;
      for (const int threads : {64, 128, 256, kMaxThreads}) team_counts.insert(std::max(threads / lanes, 1));
      if (can_use_mma()) team_counts.insert({4, 8});
      for (const int teams : team_counts) {
        for (const int columns : {1, 2, 4, 8, 16}) {
          for (const bool stages_input : {false, true}) evaluate(GemvSchedule{lanes, teams, columns, stages_input});
        }
      }
    }
  }

 private:
  bool can_use_mma() const {
    return gemv_.code_bits > 0 && gemv_.vector % 8 == 0 && target_.matrix && target_.matrix->known_lanes;
  }

  // Codes half a word apart are unpacked together in the fewest instructions.
  int64_t pair_distance(const GemvSchedule& schedule) const {
    const bool fits =
        schedule.lanes % 8 == 0 && schedule.column_teams % 4 == 0 && schedule.columns * gemv_.streams.size() % 2 == 0;
    return can_use_mma() && fits ? std::min<int64_t>(16 / gemv_.code_bits, 4) : 0;
  }

  // An upper bound, with the copies of the outputs that come before the matmuls.
  int64_t count_prologue_passes(const GemvPlan& plan) const {
    int64_t passes = ceil_div(gemv_.k, plan.threads);
    for (const int op : gemv_.reductions)
      passes += ceil_div(group_.graph.shape(group_.graph.ops[op].inputs[0]).back(), plan.threads) + 1;
    for (const TensorId id : group_.graph.outputs)
      passes += ceil_div(element_count(group_.graph.shape(id)), plan.threads * plan.workgroups) + 1;
    return passes;
  }

  const FusionGroup& group_;
  const Target& target_;
  GemvGroup gemv_;
  int64_t constant_bytes_;
};

}  // namespace

CostTerms GemvPlan::cost_terms() const {
  constexpr double kFixedInstructions = 80;
  const double on_unit = real(ceil_div(workgroups, compute_units));  // On the busiest one.
  const double waves = std::ceil(on_unit / resident);
  const double batches = real(ceil_div(config.iterations(), config.early_iterations()));
  // For one thread.
  const double inputs = real(config.iterations() * config.vector * config.rows);
  const double weights = real(config.iterations() * config.vector * config.columns * config.matrices);
  const double staged = config.stages_input ? real(config.rows * config.k) / threads : 0;
  const double merged =
      real(config.matrices * (config.rows * config.columns + 2 * ceil_div(config.lanes, config.merge_team())));
  const bool uses_mma = config.pair_distance > 0;
  const double each_weight = uses_mma ? 1.2 + 0.3 * real(config.rows) : gemv.unpack_instructions + real(config.rows);
  const double instructions =
      kFixedInstructions + weights * each_weight + merged +
      (config.stages_input ? inputs / 4 + staged * (gemv.input_instructions + 1) : inputs * gemv.input_instructions) +
      gemv.reduced_instructions / threads + 30 * real(std::ssize(gemv.reductions));
  // Unstaged, each lane reads its own stretch of the input, so a load touches many cache lines.
  const double accesses = config.stages_input ? inputs + staged
                                              : inputs * real(std::max<int64_t>(config.vector / 8, 1)) *
                                                    std::min(gemv.input_instructions, 2.0);
  const double active_lanes = uses_mma ? 0.25 : 1;  // That read the input.
  const double subgroups = on_unit * threads / 32;
  const double bytes = on_unit * gemv.weight_bytes * real(config.column_teams * config.columns) / real(config.n);
  return weigh(kCoefficients, kFamilies, 0,
               {1, subgroups, waves * batches - 1, waves * instructions, bytes / std::min<double>(on_unit, resident),
                subgroups * instructions, subgroups * accesses * active_lanes, bytes, bytes / real(config.lanes)});
}

std::string GemvPlan::describe(const FusionGroup& /*group*/) const {
  return fmt::format("GEMV, {}x{} columns by {} lanes of {}{}{}", config.column_teams, config.columns, config.lanes,
                     config.vector, config.stages_input ? ", staged input" : "",
                     config.pair_distance > 0 ? ": mma.sync" : "");
}

std::unique_ptr<Strategy> make_gemv_strategy(const FusionGroup& group, const Target& target) {
  std::optional<GemvGroup> gemv = match_gemv(group);
  return gemv ? std::make_unique<GemvStrategy>(group, target, std::move(*gemv)) : nullptr;
}

}  // namespace litefuse::compiler

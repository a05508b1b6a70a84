#include "compiler/compilation.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "compiler/cost/cost.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/fusion/partition.h"
#include "compiler/memory/bindings.h"
#include "compiler/memory/constant_memory.h"
#include "compiler/memory/memory_plan.h"
#include "graph/small_integers.h"
#include "passes/passes.h"

namespace litefuse::compiler {
namespace {

// Whether the graph has quantized layers, which lowering writes as float contractions whose sums must be exact.
bool multiplies_integers(const Graph& graph) {
  const std::vector<bool> small = find_small_integers(graph);
  return std::ranges::any_of(graph.ops, [&](const Op& op) {
    return is_contraction(op) && small[op.inputs[0]] && (small[op.inputs[1]] || !graph.is_constant(op.inputs[1]));
  });
}

bool can_use_tensor_cores(const Graph& graph, const Arithmetic& arithmetic) {
  return arithmetic.float_mma_sums && (arithmetic.integer_mma_sums || !multiplies_integers(graph));
}

passes::Options choose_passes(const Graph& graph, const Target& target, const CompileOptions& options) {
  const std::vector<bool> small = find_small_integers(graph);
  const bool has_fp16 =
      options.precision != Precision::kF32 || std::find(small.begin(), small.end(), true) != small.end();
  passes::Options chosen{.tensor_cores = has_fp16 && target.matrix,
                         .fp16 = options.precision != Precision::kF32,
                         .compute_units = target.compute_units};
  if (!target.is_mobile())
    chosen.shared_elements = target.max_shared_bytes / (options.precision == Precision::kF32 ? 4 : 2);
  chosen.gemm_scales_rows = target.wgmma && options.precision != Precision::kF32;
  // With fewer keys the scores fit in shared memory, and a tile kernel is as fast. The bindings are those of a step's
  // operands, of the queries, keys, values and result, and of the constants.
  constexpr int64_t kBindingsOfAttention = 5;
  if (target.max_buffers >= kBindingsOfAttention && target.max_workgroup_threads >= 32) {
    chosen.attention = {.min_queries = 1,
                        .min_keys = options.variant == Variant::kPipelined ? 1 : 128,
                        .max_score_steps = std::min<int64_t>(target.max_buffers - kBindingsOfAttention, 8)};
    // Without shuffles, each thread holds a whole query and its output.
    const int64_t registers = register_budget(target).per_thread;
    if (target.subgroup_size == 0 && registers < kFewRegisters && options.variant != Variant::kPipelined)
      chosen.attention->max_unspilled_head_size = (registers - 24) / 2;
  }
  // Only the GEMM strategy multiplies bytes, and these are the targets that search it.
  constexpr double kMinInt8Multiplies = 2e6;  // For each compute unit.
  const bool is_forced = options.variant == Variant::kPipelined;
  if ((target.matrix ? target.int8_mma : target.int8_dot) && (is_forced || !(target.is_cpu || target.is_mobile())))
    chosen.int8 = is_forced ? passes::Int8Limits{1, 1}
                            : passes::Int8Limits{.min_multiplies = kMinInt8Multiplies * target.compute_units};
  chosen.max_loop_iterations = target.max_loop_iterations;
  // Never by default: Winograd's transforms spread an outlier or a NaN to outputs whose window does not hold it.
  if (options.variant == Variant::kWinograd) chosen.winograd.emplace();
  return chosen;
}

}  // namespace

Compilation::Compilation(Graph graph, Target target, const CompileOptions& options)
    : graph_(std::move(graph)), target_(std::move(target)), options_(options) {
  if (!can_use_tensor_cores(graph_, target_.arithmetic)) {
    target_.matrix.reset();
    target_.wgmma = false;
  }
  passes::run_all(graph_, choose_passes(graph_, target_, options));
  layout_ = plan_layout(graph_, target_, options);
  sequence_ = sequence_ops(graph_, layout_);
}

std::optional<FusionGroup> Compilation::group_between(size_t first_cut, size_t end_cut) const {
  if (end_cut <= first_cut || end_cut > last_cut()) return std::nullopt;
  return extract_group(graph_, layout_, sequence_, sequence_.cuts[first_cut], sequence_.cuts[end_cut]);
}

std::string Compilation::key() const {
  std::string text;
  for (size_t cut = 0; cut < last_cut(); ++cut) {
    const std::optional<FusionGroup> group = group_between(cut, cut + 1);
    if (!group) internal_error("no kernel can compute an op");
    text += signature(*group);
    for (const TensorId id : group->graph.inputs) text += std::to_string(group->locations[id].root) + ' ';
  }
  return text;
}

std::vector<Fusion> Compilation::list_fusions() const {
  return compiler::list_fusions(graph_, layout_, sequence_, target_, {options_.shuffle_seed, options_.variant});
}

Choices Compilation::cheapest(const std::vector<Fusion>& fusions) const {
  Choices choices;
  for (const size_t i : cheapest_cover(fusions, last_cut()))
    choices.push_back({fusions[i].end_cut, fusions[i].best.schedule});
  return choices;
}

Program Compilation::build() const {
  std::optional<Program> program = build(cheapest(list_fusions()));
  if (!program) internal_error("the cost model's choices do not fit");
  return std::move(*program);
}

std::optional<Program> Compilation::build(const Choices& choices) const {
  Program program;
  std::vector<FusionGroup> groups;
  Plans plans;                   // For each kernel,
  std::vector<size_t> examples;  // and a group that it computes.
  std::map<std::pair<std::string, Schedule>, int> kernels;
  size_t cut = 0;
  for (const Choice& choice : choices) {
    std::optional<FusionGroup> group = group_between(std::exchange(cut, choice.end_cut), choice.end_cut);
    if (!group) return std::nullopt;
    const auto [kernel, is_new] =
        kernels.try_emplace({signature(*group), choice.schedule}, static_cast<int>(plans.size()));
    if (is_new) {
      std::shared_ptr<const KernelPlan> plan = KernelPlanner(*group, target_).plan(choice.schedule);
      if (!plan || plan->excess(target_) > 0) return std::nullopt;
      plans.push_back(std::move(plan));
      examples.push_back(groups.size());
    }
    const KernelPlan& plan = *plans[kernel->second];
    program.dispatches.push_back(
        {.kernel = kernel->second,
         .ops = origins_of(*group),
         .variants = plan.variants(*group),
         .variant = plan.describe(*group),
         .flops = count_flops(*group),
         .bytes_moved = count_activation_bytes(*group) + static_cast<double>(plan.constant_bytes),
         .predicted_us = plan.microseconds});
    groups.push_back(std::move(*group));
  }
  if (cut != last_cut()) return std::nullopt;
  plan_memory(graph_, layout_, groups, target_, program);
  const std::vector<int64_t> reach = place_constants(groups, plans, target_, program);
  program.kernels.resize(plans.size());
  parallel_for(plans.size(),
               [&](size_t i) { program.kernels[i] = plans[i]->generate(groups[examples[i]], target_, reach[i]); });
  if (target_.exclusive_writes) merge_bindings(program);
  return program;
}

}  // namespace litefuse::compiler

// Matches, enumerates and costs attention of few queries.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/cost/cost.h"
#include "compiler/cost/occupancy.h"
#include "compiler/decode/decode_attention_plan.h"
#include "compiler/decode/expression_cost.h"
#include "compiler/decode/strategies.h"
#include "compiler/fusion/op_kinds.h"
#include "passes/passes.h"

namespace litefuse::compiler {
namespace {

constexpr int kMaxThreads = 512;
constexpr int64_t kMaxUpdateElements = 2048;  // Of one head.
constexpr int64_t kRegisters = 128;

constexpr std::array<std::string_view, 1> kFamilies = {"decode_attention"};

// Estimated from the H100's rates. DecodeAttentionPlan::cost_terms counts them in this order.
// clang-format off
constexpr auto kCoefficients = std::to_array<CostCoefficient<kFamilies.size()>>({
    {"launches",            Bound::kSerial,     {1600}},
    {"memory_trips",        Bound::kLatency,    {700}},
    {"serial_instructions", Bound::kLatency,    {1.5}},
    {"issued_instructions", Bound::kArithmetic, {0.28}},
    {"read_elements",       Bound::kCache,      {0.04}},
});
// clang-format on

int64_t matrix_elements(const Shape& shape) { return shape.end()[-2] * shape.back(); }

int count_readers(const Graph& graph, TensorId id) {
  int readers = 0;
  for (const Op& op : graph.ops) readers += static_cast<int>(std::ranges::count(op.inputs, id));
  return readers;
}

bool is_view_of_memory(const Graph& graph, TensorId id) {
  const Op* op = producer_in(graph, id);
  return op == nullptr || (is_view(*op) && std::ranges::all_of(op->inputs, [&](TensorId input) {
                             return is_view_of_memory(graph, input);
                           }));
}

// The UpdateSlice that makes the operand, if it is in place, gives every head a few rows, and serves nothing else here.
const Op* find_update(const FusionGroup& group, TensorId operand) {
  const Graph& graph = group.graph;
  const Op* op = producer_in(graph, operand);
  if (op == nullptr || count_readers(graph, operand) != 1) return nullptr;
  const Shape& from = graph.shape(op->inputs[0]);
  if (from.size() < 2 || !std::equal(from.end() - 2, from.end(), graph.shape(operand).end() - 2)) return nullptr;
  if (op->as<op::Reshape>() != nullptr) return find_update(group, op->inputs[0]);
  if (op->as<op::UpdateSlice>() == nullptr || !group.locations[operand].in_place) return nullptr;
  const Shape& update = graph.shape(op->inputs[1]);
  return std::equal(from.begin(), from.end() - 2, update.begin()) && matrix_elements(update) <= kMaxUpdateElements
             ? op
             : nullptr;
}

// All of the plan that does not depend on the schedule.
std::optional<DecodeAttentionPlan> match(const FusionGroup& group) {
  const Graph& graph = group.graph;
  const Op& op = graph.ops.back();
  const op::Attention* attention = attention_of(op);
  if (attention == nullptr || std::any_of(graph.ops.begin(), graph.ops.end() - 1, is_anchor)) return std::nullopt;
  const Shape& queries = graph.shape(op.inputs[0]);
  const auto* partial = op.as<op::PartialAttention>();
  if (queries.end()[-2] > passes::kMaxDecodeQueries || group.locations[op.output].image) return std::nullopt;

  DecodeAttentionPlan plan;
  plan.queries = {graph.shape(op.output).begin(), graph.shape(op.output).begin() + std::ssize(queries) - 1};
  plan.keys = graph.shape(op.inputs[1]).end()[attention->transpose_keys ? -2 : -1];
  plan.config = {.keys = partial != nullptr ? std::min(partial->part_length, plan.keys) : plan.keys,
                 .head_size = queries.back(),
                 .value_size = graph.shape(op.inputs[2]).end()[attention->transpose_values ? -2 : -1],
                 .values_by_channel = attention->transpose_values};
  plan.parts = ceil_div(plan.keys, plan.config.keys);
  plan.staging_instructions = instructions_per_element(group, op.inputs[0]);
  for (const TensorId operand : {op.inputs[1], op.inputs[2]}) {
    if (is_view_of_memory(graph, operand)) continue;
    const Op* update = find_update(group, operand);
    if (update == nullptr || !is_view_of_memory(graph, update->inputs[2])) return std::nullopt;
    plan.updates.push_back({static_cast<int>(update - graph.ops.data()), operand});
    plan.staging_instructions += instructions_per_element(group, update->inputs[1]);
  }
  for (size_t i = 3; i < op.inputs.size(); ++i)
    plan.score_instructions += instructions_per_element(group, op.inputs[i]) + 1;
  const bool writes_only_those = graph.outputs.size() == plan.updates.size() + 1;
  const bool is_short = std::max(plan.staging_instructions, plan.score_instructions) <= kMaxInlineInstructions;
  return writes_only_those && is_short ? std::optional(plan) : std::nullopt;
}

class DecodeAttentionStrategy final : public Strategy {
 public:
  DecodeAttentionStrategy(const FusionGroup& group, const Target& target, DecodeAttentionPlan base)
      : group_(group), target_(target), base_(std::move(base)) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) override {
    const int threads = std::get<DecodeAttentionSchedule>(schedule).threads;
    if (threads < 1 || threads % std::max(target_.subgroup_size, 32) != 0 ||
        threads > std::min(kMaxThreads, target_.max_workgroup_threads))
      return nullptr;
    auto plan = std::make_shared<DecodeAttentionPlan>(base_);
    kernels::DecodeAttentionConfig& config = plan->config;
    plan->threads = config.threads = threads;
    config.subgroup_size = target_.subgroup_size;
    config.loads_first_chunk_early = plan->parts == 1 && !target_.is_cpu;
    config.prefetches_first_chunk = config.loads_first_chunk_early && target_.dependent_launch;
    plan->workgroups = element_count(plan->queries) * plan->parts;
    plan->shared_bytes = config.shared_bytes();
    plan->iterations = ceil_div(config.keys, config.score_chunk()) * (config.team_channels() + 3) +
                       2 * ceil_div(config.keys, config.value_chunk()) + config.value_size + config.head_size + threads;
    for (CacheUpdate& update : plan->updates) {
      const int64_t elements = matrix_elements(group_.graph.shape(group_.graph.ops[update.op].inputs[1]));
      update.shared_offset = plan->shared_bytes;
      plan->shared_bytes += round_up(elements * byte_size(ElementType::kF32), 16);
      plan->iterations += elements / threads + 2;
    }
    plan->constant_bytes = row_major_constants(group_).bytes;
    plan->compute_units = target_.compute_units;
    plan->resident = resident_workgroups(target_, threads, plan->shared_bytes, kRegisters);
    plan->microseconds =
        plan->cost_terms().cycles() * kCycle + (target_.dependent_launch ? 0 : extra_launch_microseconds(target_));
    return fits_bindings(group_, target_, plan->constant_bytes > 0) ? plan : nullptr;
  }

  void search(const SearchOptions& /*options*/, const Evaluate& evaluate) override {
    for (int threads = 32; threads <= kMaxThreads; threads *= 2) evaluate(DecodeAttentionSchedule{threads});
  }

 private:
  const FusionGroup& group_;
  const Target& target_;
  DecodeAttentionPlan base_;
};

}  // namespace

CostTerms DecodeAttentionPlan::cost_terms() const {
  constexpr double kFixedInstructions = 150;
  const double on_unit = real(ceil_div(workgroups, compute_units));
  const double waves = std::ceil(on_unit / resident);
  // A KV cache is half full on average.
  const double used = updates.empty() ? 1 : 0.5;
  const double chunks = real(ceil_div(config.keys, config.score_chunk()) + ceil_div(config.keys, config.value_chunk()));
  const double elements = used * real(config.keys * (config.head_size + config.value_size));
  const double instructions = kFixedInstructions + staging_instructions + 3 * elements / threads +
                              (score_instructions + 20) * real(ceil_div(config.keys, config.score_chunk()));
  return weigh(kCoefficients, kFamilies, 0,
               {1, waves * std::max(used * chunks - 1, 1.0), waves * instructions,
                on_unit * instructions * threads / 32, on_unit * elements});
}

std::string DecodeAttentionPlan::describe(const FusionGroup& /*group*/) const {
  std::string text = fmt::format("decode attention, {} keys at a time", config.score_chunk());
  if (parts > 1) text += fmt::format(", keys split {}", parts);
  return updates.empty() ? text : text + ", cache updated in place";
}

std::unique_ptr<Strategy> make_decode_attention_strategy(const FusionGroup& group, const Target& target) {
  std::optional<DecodeAttentionPlan> base = match(group);
  return base ? std::make_unique<DecodeAttentionStrategy>(group, target, std::move(*base)) : nullptr;
}

}  // namespace litefuse::compiler

#include "compiler/compilation.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/arithmetic.h"
#include "base/block.h"
#include "base/error.h"
#include "base/parallel.h"
#include "compiler/cost/cost.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/fusion/partition.h"
#include "compiler/memory/memory_plan.h"
#include "graph/small_integers.h"
#include "passes/passes.h"

namespace litefuse::compiler {
namespace {

std::vector<Origin> origins_of(const FusionGroup& group) {
  std::map<int, Origin> by_index;
  for (const Op& op : group.graph.ops) {
    if (op.origin.index >= 0) by_index.emplace(op.origin.index, op.origin);
  }
  std::vector<Origin> origins;
  origins.reserve(by_index.size());
  for (const auto& [index, origin] : by_index) origins.push_back(origin);
  return origins;
}

using Plans = std::vector<std::shared_ptr<const KernelPlan>>;

void pack_block(const FusionGroup& group, const KernelPlan& plan, std::byte* block) {
  for (const PackedConstant& constant : plan.packed_constants(group)) {
    if (!constant.image) pack_constant(group, constant, block);
  }
}

// For each dispatch, an earlier one whose block of constants has the same bytes, as in an unrolled loop, or itself.
std::vector<size_t> find_twins(const std::vector<FusionGroup>& groups, const Plans& plans, const Program& program) {
  const auto plan_of = [&](size_t i) -> const KernelPlan& { return *plans[program.dispatches[i].kernel]; };
  std::map<std::pair<bool, std::vector<std::string_view>>, std::vector<size_t>> readers;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::vector<std::string_view> constants;
    for (TensorId id = 0; id < static_cast<TensorId>(groups[i].graph.tensors.size()); ++id) {
      const std::optional<Bytes>& bytes = groups[i].graph.tensors[id].constant;
      if (bytes && !groups[i].scalar(id)) constants.emplace_back(bytes->as<char>().data(), bytes->size());
    }
    if (plan_of(i).constant_bytes > 0) readers[{plan_of(i).constant_space, constants}].push_back(i);
  }
  std::vector<size_t> twins(groups.size());
  std::iota(twins.begin(), twins.end(), 0);
  for (const auto& [constants, dispatches] : readers) {
    if (dispatches.size() == 1) continue;
    // Equal constants may still be laid out differently.
    std::map<std::vector<std::byte>, size_t> firsts;
    for (const size_t i : dispatches) {
      std::vector<std::byte> block(plan_of(i).constant_bytes);
      pack_block(groups[i], plan_of(i), block.data());
      twins[i] = firsts.try_emplace(std::move(block), i).first->second;
    }
  }
  return twins;
}

// Blocks of constants share as few allocations as the device allows. Constant memory and images are whole allocations.
void place_constants(const std::vector<FusionGroup>& groups, const Plans& plans, const std::vector<size_t>& twins,
                     const Target& target, Program& program) {
  const auto add_allocation = [&] {
    program.allocations.push_back({MemoryKind::kConstant, 0});
    return static_cast<int>(program.allocations.size()) - 1;
  };
  int common = -1;
  std::vector<Argument> blocks(twins.size());
  for (size_t i = 0; i < twins.size(); ++i) {
    Dispatch& dispatch = program.dispatches[i];
    const KernelPlan& plan = *plans[dispatch.kernel];
    if (twins[i] != i) {
      dispatch.arguments.push_back(blocks[twins[i]]);
    } else if (const int64_t bytes = round_up(plan.constant_bytes, kArgumentAlignment); bytes > 0) {
      const bool alone = plan.constant_space;
      if (!alone && (common < 0 || program.allocations[common].bytes + bytes > target.max_allocation_bytes)) {
        common = add_allocation();
      }
      const int allocation = alone ? add_allocation() : common;
      blocks[i] = {allocation, program.allocations[allocation].bytes, bytes};
      dispatch.arguments.push_back(blocks[i]);
      program.allocations[allocation].bytes += bytes;
    }
    for (const PackedConstant& constant : plan.packed_constants(groups[i])) {
      if (!constant.image) continue;
      dispatch.arguments.push_back({add_allocation(), 0, constant.image->bytes()});
      program.allocations.back() = {MemoryKind::kConstant, constant.image->bytes(), {}, constant.image};
    }
  }
}

// Weights too large to stay in L2 between runs are prefetched by the kernel before their own. Returns how many bytes
// each kernel prefetches beyond its block of constants, and widens its argument to cover them.
std::vector<int64_t> reach_next_constants(const Plans& plans, const Target& target, Program& program) {
  constexpr int64_t kMaxPrefetchBytes = int64_t{8} << 20U;
  std::vector<int64_t> reach(plans.size());
  std::vector<std::pair<int, Argument*>> blocks;
  for (Dispatch& dispatch : program.dispatches) {
    if (plans[dispatch.kernel]->constant_bytes > 0) blocks.emplace_back(dispatch.kernel, &dispatch.arguments.back());
  }
  if (!target.dependent_launch || blocks.empty()) return reach;
  const int allocation = blocks.back().second->allocation;
  const int64_t end = program.allocations[allocation].bytes;
  const bool is_one =
      std::ranges::all_of(blocks, [&](const auto& block) { return block.second->allocation == allocation; });
  if (!is_one || real(end) < kCacheBytes) return reach;
  for (size_t i = 0; i + 1 < blocks.size(); ++i) {
    int64_t& bytes = reach[blocks[i].first];
    bytes = std::max(bytes, std::min(blocks[i + 1].second->bytes, kMaxPrefetchBytes));
  }
  for (const auto& [kernel, block] : blocks)
    reach[kernel] = std::min(reach[kernel], end - block->offset - block->bytes);
  for (const auto& [kernel, block] : blocks) block->bytes += reach[kernel];
  return reach;
}

void fill_constants(const std::vector<FusionGroup>& groups, const Plans& plans, const std::vector<size_t>& twins,
                    Program& program) {
  std::vector<std::byte*> blocks;
  for (Allocation& allocation : program.allocations) {
    const bool is_block = allocation.kind == MemoryKind::kConstant && !allocation.image;
    const Block block = zeroed_block(is_block ? allocation.bytes : 0);
    blocks.push_back(block.bytes.data());
    allocation.contents = Bytes(block.owner, block.bytes);
  }
  parallel_for(groups.size(), [&](size_t i) {
    const Dispatch& dispatch = program.dispatches[i];
    const KernelPlan& plan = *plans[dispatch.kernel];
    size_t next = groups[i].graph.inputs.size() + groups[i].graph.outputs.size();
    if (plan.constant_bytes > 0) {
      const Argument& argument = dispatch.arguments[next++];
      if (twins[i] == i) pack_block(groups[i], plan, blocks[argument.allocation] + argument.offset);
    }
    for (const PackedConstant& constant : plan.packed_constants(groups[i])) {
      if (!constant.image) continue;
      std::vector<std::byte> texels(constant.image->bytes());
      pack_constant(groups[i], constant, texels.data());
      program.allocations[dispatch.arguments[next++].allocation].contents = Bytes::of(std::move(texels));
    }
  });
}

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
  // With fewer keys the scores fit in shared memory, and a tile kernel is as fast. The bindings are those of a step's
  // operands, of the queries, keys, values and result, and of the constants.
  constexpr int64_t kBindingsOfAttention = 5;
  if (target.max_buffers >= kBindingsOfAttention && target.max_workgroup_threads >= 32) {
    chosen.attention = {.min_queries = 16,
                        .min_keys = options.variant == Variant::kPipelined ? 1 : 128,
                        .max_score_steps = std::min<int64_t>(target.max_buffers - kBindingsOfAttention, 8)};
  }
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
  const std::vector<size_t> twins = find_twins(groups, plans, program);
  place_constants(groups, plans, twins, target_, program);
  const std::vector<int64_t> reach = reach_next_constants(plans, target_, program);
  program.kernels.resize(plans.size());
  parallel_for(plans.size(),
               [&](size_t i) { program.kernels[i] = plans[i]->generate(groups[examples[i]], target_, reach[i]); });
  fill_constants(groups, plans, twins, program);
  return program;
}

}  // namespace litefuse::compiler

// An UpdateSlice in place: one thread for each short run of the update.

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/cost/cost.h"
#include "compiler/cost/occupancy.h"
#include "compiler/decode/expression_cost.h"
#include "compiler/decode/strategies.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/access/views.h"

namespace litefuse::compiler {
namespace {

constexpr std::array<std::string_view, 1> kFamilies = {"update"};

// Estimated from the H100's rates.
constexpr auto kCoefficients = std::to_array<CostCoefficient<kFamilies.size()>>({
    {"launches", Bound::kSerial, {1600}},
    {"serial_instructions", Bound::kLatency, {1.5}},
    {"issued_instructions", Bound::kArithmetic, {0.3}},
});

class UpdatePlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override {
    KernelFrame frame("update_slice_kernel", group, *this, target, next_bytes);
    for (const PackedConstant& constant : packed_constants(group)) frame.bind_constant(constant);
    frame.await_inputs();
    ir::KernelBuilder& k = frame.builder();
    const Op& op = group.graph.ops.back();
    const kernels::Source update = frame.expressions().source(op.inputs[1]);
    const int64_t items = element_count(update.shape) / lanes;
    const ir::Index item = k.workgroup_id() * threads + k.thread_id();
    k.when(item < items, [&] {
      const kernels::Coords first = kernels::unflatten(clamp(item, 0, items - 1) * lanes, update.shape);
      ir::Values values;
      for (int64_t lane = 0; lane < lanes; ++lane) values.push_back(update.at(kernels::next_lane(first, lane)));
      const kernels::Coords origin =
          kernels::update_origin(group.graph.shape(op.output), update.shape, frame.expressions().source(op.inputs[2]));
      frame.output(op.output)(kernels::add(first, origin), values);
    });
    return frame.finish(0);
  }

  std::vector<PackedConstant> packed_constants(const FusionGroup& group) const override {
    return row_major_constants(group).constants;
  }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {}; }
  std::string describe(const FusionGroup& /*group*/) const override { return "update in place"; }
  CostTerms cost_terms() const override {
    return weigh(kCoefficients, kFamilies, 0,
                 {1, instructions, real(ceil_div(workgroups, compute_units)) * instructions * threads / 32});
  }

  int64_t lanes = 1;
  double instructions = 0;  // For one thread.
  int compute_units = 1;
};

class UpdateStrategy final : public Strategy {
 public:
  UpdateStrategy(const FusionGroup& group, const Target& target) : group_(group), target_(target) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) override {
    constexpr double kAddressInstructions = 30;
    const Op& op = group_.graph.ops.back();
    const Shape& update = group_.graph.shape(op.inputs[1]);
    auto plan = std::make_shared<UpdatePlan>();
    plan->lanes = std::get<UpdateSchedule>(schedule).lanes;
    if (plan->lanes < 1 || plan->lanes > kMaxLanes || update.back() % plan->lanes != 0) return nullptr;
    plan->threads = std::min(128, target_.max_workgroup_threads);
    plan->workgroups = ceil_div(element_count(update) / plan->lanes, plan->threads);
    plan->constant_bytes = row_major_constants(group_).bytes;
    plan->instructions = kAddressInstructions + real(plan->lanes) * instructions_per_element(group_, op.inputs[1]);
    plan->compute_units = target_.compute_units;
    plan->microseconds =
        plan->cost_terms().cycles() * kCycle + (target_.dependent_launch ? 0 : extra_launch_microseconds(target_));
    return fits_bindings(group_, target_, plan->constant_bytes > 0) ? plan : nullptr;
  }

  void search(const SearchOptions& /*options*/, const Evaluate& evaluate) override {
    for (int lanes = 1; lanes <= kMaxLanes; lanes *= 2) evaluate(UpdateSchedule{lanes});
  }

 private:
  static constexpr int kMaxLanes = 8;

  const FusionGroup& group_;
  const Target& target_;
};

}  // namespace

std::unique_ptr<Strategy> make_update_strategy(const FusionGroup& group, const Target& target) {
  const Graph& graph = group.graph;
  const bool matches = group.locations[group.result()].in_place && graph.outputs.size() == 1 &&
                       std::ranges::none_of(graph.ops, is_anchor) &&
                       instructions_per_element(group, group.result()) <= kMaxInlineInstructions;
  return matches ? std::make_unique<UpdateStrategy>(group, target) : nullptr;
}

}  // namespace litefuse::compiler

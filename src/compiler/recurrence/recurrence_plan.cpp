#include "compiler/recurrence/recurrence_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/cost/cost.h"
#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

using kernels::GemvLayout;
constexpr int kMinThreads = 64;  // passes/split_recurrences.cpp counts on it.

int fewest_threads(const Target& target) { return std::min(kMinThreads, target.max_workgroup_threads); }
constexpr int kWorkingRegisters = 56;

class Planner {
 public:
  Planner(const FusionGroup& group, const Target& target, const RecurrenceSchedule& schedule)
      : group_(group), target_(target), schedule_(schedule), op_(group.graph.ops.back()) {
    plan_->cell = op_.as<op::Recurrence>()->cell;
    plan_->threads = schedule.threads;
    plan_->workgroups = group.graph.shape(op_.output)[0];
    plan_->steps = group.graph.shape(op_.output)[1];
    plan_->compute_units = target.compute_units;
    if (target.subgroup_size > 0 && schedule.threads % target.subgroup_size == 0)
      plan_->reduction_split = target.subgroup_size;
  }

  std::shared_ptr<const RecurrencePlan> plan() {
    for (const TensorId id : cell().outputs)
      plan_->state_offsets.push_back(allocate(2 * stored_bytes(cell().tensors[id])));
    list_stages();
    const int64_t input_bytes = 2 * stored_bytes(cell().tensors[cell().inputs[0]]);
    if (input_bytes <= free_shared_bytes()) plan_->input_offset = allocate(input_bytes);
    keep_weights();
    lay_out_constants();
    count_iterations();
    if (!fits_bindings(group_, target_, plan_->constant_bytes > 0)) return nullptr;
    plan_->microseconds = plan_->cost_terms().cycles() * kCycle;
    return plan_;
  }

 private:
  const Graph& cell() const { return *plan_->cell; }
  int64_t free_shared_bytes() const { return target_.max_shared_bytes - plan_->shared_bytes; }
  int64_t allocate(int64_t bytes) { return std::exchange(plan_->shared_bytes, plan_->shared_bytes + bytes); }
  int64_t passes_over(TensorId id) const { return ceil_div(element_count(cell().shape(id)), plan_->threads); }

  // The position, among the op's inputs, of a tensor of the cell that is the same in every step.
  std::optional<size_t> operand_index(TensorId id) const {
    const auto found = std::find(cell().inputs.begin() + 1 + std::ssize(cell().outputs), cell().inputs.end(), id);
    return found == cell().inputs.end() ? std::nullopt : std::optional<size_t>(found - cell().inputs.begin());
  }

  void list_stages() {
    std::vector<bool> is_stored(cell().tensors.size(), true);  // Or a view of what is.
    const auto add_stage = [&](const Op* op, TensorId id) {
      plan_->stages.push_back({op, id, allocate(stored_bytes(cell().tensors[id]))});
      is_stored[id] = true;
    };
    for (const Op& op : cell().ops) {
      is_stored[op.output] =
          is_view(op) && std::ranges::all_of(op.inputs, [&](TensorId id) -> bool { return is_stored[id]; });
      if (!is_anchor(op)) continue;
      // A matmul reads each element many times, and a reduction's few threads would compute them one after another.
      for (const TensorId id : op.inputs) {
        if (!is_stored[id]) add_stage(nullptr, id);
      }
      add_stage(&op, op.output);
      const auto* matmul = op.as<op::MatMul>();
      const Shape& matrix = cell().shape(op.inputs.back());
      if (matmul != nullptr && matmul->transpose_b && matrix.size() == 2 && operand_index(op.inputs[1]) &&
          cell().shape(op.inputs[0]) == Shape{1, matrix[1]}) {
        plan_->stages.back().gemv = GemvLayout{matrix[0], matrix[1]};
      }
    }
  }

  void keep_weights() {
    int64_t registers = schedule_.weight_registers;
    for (CellStage& stage : plan_->stages) {
      if (!stage.gemv) continue;
      GemvLayout& layout = *stage.gemv;
      const int64_t registers_per_group = passes_over(stage.tensor) * GemvLayout::kGroup;
      layout.register_groups = std::min(layout.groups(), registers / registers_per_group);
      registers -= layout.register_groups * registers_per_group;
      const int64_t room = schedule_.shares_weights ? std::max<int64_t>(free_shared_bytes(), 0) : 0;
      layout.shared_groups = std::min(layout.streamed_groups(), room / (layout.n * GemvLayout::kGroup * 4));
      stage.weights_offset = allocate(layout.shared_bytes());
    }
  }

  void lay_out_constants() {
    const auto count_uses = [&](TensorId id) {
      return std::ranges::count_if(cell().ops, [&](const Op& op) { return std::ranges::count(op.inputs, id) > 0; });
    };
    ConstantBlock block;
    for (CellStage& stage : plan_->stages) {
      if (!stage.gemv || count_uses(stage.op->inputs[1]) > 1) continue;
      const TensorId matrix = op_.inputs[operand_index(stage.op->inputs[1]).value_or(0)];
      if (!group_.graph.is_constant(matrix) || group_.scalar(matrix) || group_.locations[matrix].is_shared) continue;
      stage.packed_offset = block.bytes;
      const Packing packing = kernels::gemv_packing(*stage.gemv);
      block.add(group_, {matrix, group_.graph.shape(matrix), packing},
                packing.element_count() * byte_size(ElementType::kF32));
    }
    plan_->gemv_constants = block.constants.size();
    block.add_the_rest(group_, [&](TensorId id) { return group_.graph.tensors[id].type; });
    plan_->constants = std::move(block.constants);
    plan_->constant_bytes = block.bytes;
  }

  void count_iterations() {
    int64_t each_step = 1;
    for (const TensorId id : cell().outputs) each_step += passes_over(id) + 1;
    for (const CellStage& stage : plan_->stages) {
      if (stage.gemv) {
        each_step += kernels::ResidentGemv::iterations(*stage.gemv, plan_->threads);
        plan_->iterations += stage.gemv->shared_groups * passes_over(stage.tensor) + 1;
      } else {
        each_step += passes_over(stage.tensor) * (stage.op != nullptr ? terms_of(cell(), *stage.op) / 4 + 3 : 1) + 1;
      }
    }
    plan_->iterations += each_step * (plan_->steps + 1);
  }

  const FusionGroup& group_;
  const Target& target_;
  RecurrenceSchedule schedule_;
  const Op& op_;
  std::shared_ptr<RecurrencePlan> plan_ = std::make_shared<RecurrencePlan>();
};

class RecurrenceStrategy final : public Strategy {
 public:
  RecurrenceStrategy(const FusionGroup& group, const Target& target) : group_(group), target_(target) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& any) override {
    const auto& schedule = std::get<RecurrenceSchedule>(any);
    const int64_t registers = schedule.weight_registers + kWorkingRegisters;
    const bool fits = schedule.threads >= fewest_threads(target_) &&
                      schedule.threads <= target_.max_workgroup_threads &&
                      registers <= register_budget(target_).among(schedule.threads);
    return fits ? Planner(group_, target_, schedule).plan() : nullptr;
  }

  void search(const SearchOptions& /*options*/, const Evaluate& evaluate) override {
    // CPUs and mobile GPUs have few registers for each thread, and shared memory that is no faster than their caches.
    const bool keeps_weights = !target_.is_cpu && !target_.is_mobile();
    for (int threads = fewest_threads(target_); threads <= (target_.is_cpu ? kMinThreads : 1024); threads *= 2) {
      for (const int registers : {0, 32, 64, 128, 192}) {
        if (keeps_weights || registers == 0) evaluate(RecurrenceSchedule{threads, registers, keeps_weights});
      }
    }
  }

 private:
  const FusionGroup& group_;
  const Target& target_;
};

}  // namespace

ElementType stored_type(const Tensor& tensor) {
  return tensor.type == ElementType::kBool ? tensor.type : ir::register_type(tensor.type);
}

int64_t stored_bytes(const Tensor& tensor) {
  return round_up(element_count(tensor.shape) * byte_size(stored_type(tensor)), 16);
}

int64_t terms_of(const Graph& cell, const Op& anchor) {
  const Shape& input = cell.shape(anchor.inputs[0]);
  return anchor.as<op::MatMul>() != nullptr ? input.back()
                                            : element_count(input) / element_count(cell.shape(anchor.output));
}

std::string RecurrencePlan::describe(const FusionGroup& /*group*/) const {
  std::array<int64_t, 3> bytes{};
  for (const CellStage& stage : stages) {
    if (!stage.gemv) continue;
    const int64_t each = stage.gemv->n * GemvLayout::kGroup * 4;
    bytes[0] += each * stage.gemv->register_groups;
    bytes[1] += each * stage.gemv->shared_groups;
    bytes[2] += each * stage.gemv->streamed_groups();
  }
  return fmt::format("recurrence of {} steps; weights: {} KB in registers, {} shared, {} streamed", steps,
                     ceil_div(bytes[0], 1024), ceil_div(bytes[1], 1024), ceil_div(bytes[2], 1024));
}

// The coefficients are an H100's nominal latencies and rates, not a fit.
CostTerms RecurrencePlan::cost_terms() const {
  const auto passes_over = [&](TensorId id) { return real(ceil_div(element_count(cell->shape(id)), threads)); };
  double passes = passes_over(cell->outputs[0]);
  double serial_terms = 0;
  double terms = 0;
  double shared = 0;
  double streamed = 0;
  for (const CellStage& stage : stages) {
    passes += passes_over(stage.tensor);
    if (stage.op == nullptr) continue;
    const double each = real(terms_of(*cell, *stage.op));
    serial_terms += passes_over(stage.tensor) * each;
    terms += real(element_count(cell->shape(stage.tensor))) * each;
    if (!stage.gemv) continue;
    shared += real(stage.gemv->shared_bytes());
    streamed += real(stage.gemv->streamed_groups() * stage.gemv->n * GemvLayout::kGroup * 4);
  }
  const double repeats = real(steps * ceil_div(workgroups, compute_units));
  return {"recurrence",
          {{"launch", Bound::kSerial, 1, 2500},
           {"passes", Bound::kSerial, repeats * passes, 100},
           {"barrier_subgroups", Bound::kSerial, repeats * real(std::ssize(stages) + 1) * threads / 32, 3},
           {"serial_terms", Bound::kLatency, repeats * serial_terms, 2},
           {"terms", Bound::kArithmetic, repeats * terms, 1.0 / 100},
           {"shared_bytes", Bound::kCache, repeats * shared, 1.0 / 128},
           {"streamed_bytes", Bound::kCache, repeats * streamed, 1.0 / 48}}};
}

std::unique_ptr<Strategy> make_recurrence_strategy(const FusionGroup& group, const Target& target) {
  const std::vector<Op>& ops = group.graph.ops;
  const bool matches = ops.back().as<op::Recurrence>() != nullptr && group.graph.outputs.size() == 1 &&
                       std::all_of(ops.begin(), ops.end() - 1, is_view);
  return matches ? std::make_unique<RecurrenceStrategy>(group, target) : nullptr;
}

}  // namespace litefuse::compiler

// Emits the kernel of a RecurrencePlan.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/codegen/kernel_frame.h"
#include "compiler/recurrence/recurrence_plan.h"
#include "kernels/integer_elementwise.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using ir::Values;
using kernels::Coords;
using kernels::Sink;
using kernels::Source;

// Within the cell, all is computed in fp32, whatever the precision.
FusionGroup as_group(const Graph& cell) {
  return {.graph = cell,
          .ranges = std::vector(cell.tensors.size(), Range::kLarge),
          .locations = std::vector<StorageLocation>(cell.tensors.size())};
}

class RecurrenceEmitter {
 public:
  RecurrenceEmitter(const RecurrencePlan& plan, const FusionGroup& group, const Target& target, int64_t next_bytes)
      : plan_(plan),
        target_(target),
        op_(group.graph.ops.back()),
        cell_(*plan.cell),
        cell_group_(as_group(cell_)),
        frame_("recurrence_kernel", group, plan, target, next_bytes),
        k_(frame_.builder()) {}

  ir::Kernel emit() {
    for (size_t i = plan_.gemv_constants; i < plan_.constants.size(); ++i) frame_.bind_constant(plan_.constants[i]);
    frame_.await_inputs();
    load_weights();
    for (size_t part = 0; part < cell_.outputs.size(); ++part) {
      const Source initial = operand(part + 1);
      kernels::for_each_item(k_, initial.shape[1], 1, [&](const Index& i) {
        store(state(part, 0), i, initial.at({k_.workgroup_id(), i}));
      });
    }
    if (plan_.input_offset) store_input(0, load_input(0));
    k_.barrier();
    if (op_.inputs.size() > cell_.inputs.size() && target_.conditional_barriers) {
      const Value needed = k_.let(operand(cell_.inputs.size()).at({0}));
      k_.loop(plan_.steps, 1, [&](const Index& step) { k_.when(step.value() < needed, [&] { emit_step(step); }); });
    } else {
      k_.loop(plan_.steps, 1, [&](const Index& step) { emit_step(step); });
    }
    return frame_.finish(1);
  }

 private:
  // A tensor of the cell in shared memory, from element `first` on.
  struct Stored {
    ir::Memory memory;
    Shape shape;
    Index first;
  };

  Source operand(size_t input) { return frame_.expressions().source(op_.inputs[input]); }

  Stored stored(TensorId id, int64_t offset, int64_t buffers = 1, const Index& step = 0) {
    const Tensor& tensor = cell_.tensors[id];
    const ElementType type = stored_type(tensor);
    const auto [memory, is_new] = memories_.try_emplace(offset);
    if (is_new) memory->second = k_.shared(offset, buffers * stored_bytes(tensor), type);
    return {memory->second, tensor.shape, step % buffers * (stored_bytes(tensor) / byte_size(type))};
  }
  // What a step reads.
  Stored state(size_t part, const Index& step) {
    return stored(cell_.outputs[part], plan_.state_offsets[part], 2, step);
  }
  Stored input(const Index& step) { return stored(cell_.inputs[0], plan_.input_offset.value_or(0), 2, step); }

  void store(const Stored& where, const Index& index, const Value& value) {
    k_.store(where.memory, where.first + index, Values{value});
  }
  Source source_of(const Stored& where) {
    return {where.shape, [this, where](const Coords& at) {
              return k_.load(where.memory,
                             where.first + clamp(kernels::flatten(at, where.shape), 0, element_count(where.shape) - 1));
            }};
  }

  Index time_of(const Index& step) const {
    const Index within = clamp(step, 0, plan_.steps - 1);
    return op_.as<op::Recurrence>()->is_reversed ? Index(plan_.steps - 1) - within : within;
  }

  void load_weights() {
    for (const CellStage& stage : plan_.stages) {
      if (!stage.gemv) continue;
      const auto position = std::ranges::find(cell_.inputs, stage.op->inputs[1]) - cell_.inputs.begin();
      Source matrix =
          stage.packed_offset
              ? kernels::read_gemv_packing(k_, frame_.constants(*stage.packed_offset, ElementType::kF32), *stage.gemv)
              : operand(position);
      if (stage.packed_offset) packed_.insert(position);
      const int64_t bytes = stage.gemv->shared_bytes();
      const ir::Memory shared = bytes > 0 ? k_.shared(stage.weights_offset, bytes, ElementType::kF32) : ir::Memory{};
      gemvs_.try_emplace(stage.tensor, k_, *stage.gemv, std::move(matrix), shared);
    }
  }

  // This thread's share of a step's input. It is loaded a step ahead, which hides the latency of global memory.
  Values load_input(const Index& step) {
    const Source sequence = operand(0);
    Values values;
    for (int64_t first = 0; first < sequence.shape[2]; first += k_.threads())
      values.push_back(k_.let(sequence.at({k_.workgroup_id(), time_of(step), k_.thread_id() + first})));
    return values;
  }

  void store_input(const Index& step, const Values& values) {
    const Stored where = input(step);
    for (int64_t pass = 0; pass < std::ssize(values); ++pass) {
      const Index i = k_.thread_id() + pass * k_.threads();
      k_.when(i < where.shape[1], [&] { store(where, clamp(i, 0, where.shape[1] - 1), values[pass]); });
    }
  }

  void bind_inputs(Expressions& expressions, const Index& step) {
    const Source direct = {cell_.shape(cell_.inputs[0]),
                           [this, sequence = operand(0), time = time_of(step)](const Coords& at) {
                             return sequence.at({k_.workgroup_id(), time, at[1]});
                           }};
    expressions.set_source(cell_.inputs[0], plan_.input_offset ? source_of(input(step)) : direct);
    for (size_t i = 1; i < cell_.inputs.size(); ++i) {
      if (packed_.contains(i)) continue;
      expressions.set_source(cell_.inputs[i], i <= cell_.outputs.size() ? source_of(state(i - 1, step)) : operand(i));
    }
  }

  void emit_stage(const CellStage& stage, Expressions& expressions) {
    const Stored result = stored(stage.tensor, stage.offset);
    const Sink sink = [&](const Coords& at, std::span<const Value> values) {
      store(result, kernels::flatten(at, result.shape), values[0]);
    };
    const kernels::Box box{Coords(result.shape.size()), result.shape};
    kernels::SimtSchedule threads{.block = Shape(result.shape.size(), 1)};
    if (stage.gemv) {
      gemvs_.at(stage.tensor).multiply(expressions.source(stage.op->inputs[0]), sink);
    } else if (stage.op == nullptr) {
      map_stage(k_, box, threads, expressions.source(stage.tensor), sink);
    } else {
      // Shuffles move 32 bits.
      const bool shuffles = element_count(result.shape) * plan_.reduction_split <= k_.threads() &&
                            result.memory.element != ElementType::kI64;
      threads.split = shuffles ? plan_.reduction_split : 1;
      threads.merge = kernels::Merge::kShuffle;
      threads.subgroup_size = target_.subgroup_size;
      threads.unroll = 4;
      accumulate_stage(k_, box, threads, expressions.accumulation(*stage.op), {}, sink);
    }
    k_.barrier();
    expressions.set_source(stage.tensor, source_of(result));
  }

  // Parts of one width go together, since an LSTM's output is made from its new cell.
  void emit_new_state(const Expressions& expressions, const Index& step) {
    std::map<int64_t, std::vector<std::pair<size_t, int64_t>>> parts_by_width;
    int64_t offset = 0;
    for (size_t part = 0; part < cell_.outputs.size(); ++part) {
      const int64_t width = cell_.shape(cell_.outputs[part])[1];
      parts_by_width[width].emplace_back(part, std::exchange(offset, offset + width));
    }
    const Sink output = frame_.output(op_.output);
    for (const auto& entry : parts_by_width) {
      kernels::for_each_item(k_, entry.first, 1, [&](const Index& i) {
        for (const auto& [part, first] : entry.second) {
          const Value value = expressions.source(cell_.outputs[part]).at({0, i});
          store(state(part, step + 1), i, value);
          output({k_.workgroup_id(), time_of(step), i + first}, Values{kernels::convert(value, ElementType::kF32)});
        }
      });
    }
  }

  void emit_step(const Index& step) {
    const Values next_input = plan_.input_offset ? load_input(step + 1) : Values{};
    Expressions expressions(cell_group_, target_.arithmetic);
    bind_inputs(expressions, step);
    for (const CellStage& stage : plan_.stages) emit_stage(stage, expressions);
    emit_new_state(expressions, step);
    if (plan_.input_offset) store_input(step + 1, next_input);
    k_.barrier();
  }

  const RecurrencePlan& plan_;
  const Target& target_;
  const Op& op_;
  const Graph& cell_;
  FusionGroup cell_group_;
  KernelFrame frame_;
  ir::KernelBuilder& k_;
  std::map<int64_t, ir::Memory> memories_;  // By offset.
  std::map<TensorId, kernels::ResidentGemv> gemvs_;
  std::set<size_t> packed_;  // The op's inputs that only a GEMV reads.
};

}  // namespace

ir::Kernel RecurrencePlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  return RecurrenceEmitter(*this, group, target, next_bytes).emit();
}

}  // namespace litefuse::compiler

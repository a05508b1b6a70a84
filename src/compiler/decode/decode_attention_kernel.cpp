// Emits the kernel of a DecodeAttentionPlan.

#include <array>

#include "compiler/codegen/kernel_frame.h"
#include "compiler/decode/decode_attention_plan.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/access/views.h"
#include "kernels/elementwise.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using kernels::Coords;
using kernels::Source;

Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Coords in_matrix(Coords batch, const Index& row, const Index& column) {
  batch.insert(batch.end(), {row, column});
  return batch;
}

class DecodeAttentionGenerator {
 public:
  DecodeAttentionGenerator(const FusionGroup& group, const DecodeAttentionPlan& plan, const Target& target,
                           int64_t next_bytes)
      : group_(group),
        graph_(group.graph),
        plan_(plan),
        op_(graph_.ops.back()),
        attention_(*attention_of(op_)),
        arithmetic_(target.arithmetic),
        frame_("decode_attention_kernel", group, plan, target, next_bytes),
        k_(frame_.builder()),
        expressions_(frame_.expressions()),
        batch_(kernels::unflatten(k_.workgroup_id() / plan.parts, plan.queries)),
        query_(batch_.back()),
        part_(k_.workgroup_id() % plan.parts) {
    batch_.pop_back();
  }

  ir::Kernel generate() {
    for (const PackedConstant& constant : plan_.packed_constants(group_)) frame_.bind_constant(constant);
    for (const CacheUpdate& update : plan_.updates) read_through_stage(update);
    kernels::decode_attention(k_, plan_.config,
                              {.query = [&](const Index& channel) { return read(op_.inputs[0], query_, channel); },
                               .key =
                                   [&](const Index& key, const Index& channel) {
                                     return read_by_key(op_.inputs[1], attention_.transpose_keys, key, channel);
                                   },
                               .value =
                                   [&](const Index& key, const Index& channel) {
                                     return read_by_key(op_.inputs[2], !attention_.transpose_values, key, channel);
                                   },
                               .exists = [&](const Index& key) { return whole_key(key) < plan_.keys; },
                               .is_attended = [&](const Index& key) { return is_attended(key); },
                               .score = [&](const Index& key, const Value& dot) { return score(key, dot); },
                               .stage =
                                   [&] {
                                     for (const CacheUpdate& update : plan_.updates) stage(update);
                                   },
                               .finish = [&](const Index& channel, const Value& sum, const Value& maximum,
                                             const Value& denominator) { finish(channel, sum, maximum, denominator); }},
                              [&] {
                                frame_.await_inputs();
                                issue_staged_loads();
                              });
    return frame_.finish(plan_.resident);
  }

 private:
  Index whole_key(const Index& key) const { return part_ * plan_.config.keys + key; }

  Coords batch_of(TensorId operand) const {
    return kernels::broadcast_coords(batch_, batch_axes(graph_.shape(operand)));
  }

  Value read(TensorId operand, const Index& row, const Index& column) const {
    return expressions_.source(operand).at(in_matrix(batch_of(operand), row, column));
  }

  Value read_by_key(TensorId operand, bool keys_are_rows, const Index& key, const Index& channel) const {
    return keys_are_rows ? read(operand, whole_key(key), channel) : read(operand, channel, whole_key(key));
  }

  Value step_operand(int input, const Index& key) const {
    const Source source = expressions_.source(op_.inputs[input]);
    return source.at(kernels::broadcast_coords(in_matrix(batch_, query_, whole_key(key)), source.shape));
  }

  Value score(const Index& key, Value running) const {
    for (const op::ScoreStep& step : attention_.steps) {
      ir::Values arguments;
      for (const int input : step.arguments)
        arguments.push_back(input == op::ScoreStep::kScore ? running : step_operand(input, key));
      running = kernels::evaluate(step.function, arguments, ElementType::kF32, ElementType::kF32,
                                  kernels::Accuracy::kFloat, arithmetic_);
    }
    return running * attention_.scale;
  }

  // False where a step discards the score: a select of something else, or the addition of a huge negative mask.
  Value is_attended(const Index& key) const {
    constexpr int kScore = op::ScoreStep::kScore;
    Value attended = Value::boolean(true);
    for (const auto& [function, arguments] : attention_.steps) {
      if (function == Function::kAdd && arguments[0] != arguments[1]) {
        const Value mask = step_operand(arguments[arguments[0] == kScore ? 1 : 0], key);
        attended = attended && apply(ir::Op::kLess, {op::Attention::kAbsorbingMask, mask});  // A NaN absorbs too.
      } else if (function == Function::kSelect && arguments[1] != arguments[2]) {
        const Value condition = step_operand(arguments[0], key);
        attended = attended && (arguments[1] == kScore ? condition : apply(ir::Op::kNot, {condition}));
      }
    }
    return attended;
  }

  void finish(const Index& channel, const Value& sum, const Value& maximum, const Value& denominator) {
    const kernels::Sink sink = frame_.output(op_.output);
    if (op_.as<op::Attention>() != nullptr)
      return sink(in_matrix(batch_, query_, channel), std::array{sum / denominator});
    Coords query = batch_;
    query.push_back(query_);
    sink(in_matrix(query, part_, channel), std::array{sum});
    k_.when(channel < 1, [&] {
      sink(in_matrix(query, part_, plan_.config.value_size), std::array{maximum, denominator});
    });
  }

  // This workgroup's element `item` of the update, in the cache's own batch axes.
  Coords update_coords(const CacheUpdate& update, const Index& item) const {
    const Shape& shape = graph_.shape(graph_.ops[update.op].inputs[1]);
    const Index head = kernels::flatten(batch_of(update.operand), batch_axes(graph_.shape(update.operand)));
    return in_matrix(kernels::unflatten(head, batch_axes(shape)), item / shape.back(), item % shape.back());
  }

  int64_t update_elements(const CacheUpdate& update) const {
    const Shape& shape = graph_.shape(graph_.ops[update.op].inputs[1]);
    return shape.end()[-2] * shape.back();
  }

  // The query and the updates are staged by branches of their own, whose loads would else wait for each other.
  void issue_staged_loads() {
    const auto first_item = [&](int64_t count) { return clamp(k_.thread_id(), 0, count - 1); };
    ir::Values values = {read(op_.inputs[0], query_, first_item(plan_.config.head_size))};
    for (const CacheUpdate& update : plan_.updates) {
      const Coords at = update_coords(update, first_item(update_elements(update)));
      values.push_back(expressions_.source(graph_.ops[update.op].inputs[1]).at(at));
    }
    constexpr int kMaxRegisters = 24;
    k_.issue_loads(values, kMaxRegisters);
  }

  // It has the cache's type, so this step sees the very values that later ones will.
  ir::Memory staged_memory(const CacheUpdate& update) {
    const ElementType element = group_.locations[graph_.ops[update.op].output].element;
    return k_.shared(update.shared_offset, update_elements(update) * byte_size(element), element);
  }

  // Another workgroup may be writing the slice, so what the cache holds there is never used.
  void read_through_stage(const CacheUpdate& update) {
    const Op& op = graph_.ops[update.op];
    const Shape& shape = graph_.shape(op.inputs[1]);
    const auto staged = [this, shape, memory = staged_memory(update)](const Coords& at) {
      const auto inside = [&](int64_t axis) { return clamp(at.end()[axis], 0, shape.end()[axis] - 1); };
      return k_.load(memory, inside(-2) * shape.back() + inside(-1));
    };
    expressions_.set_source(op.output, kernels::updated(expressions_.source(op.inputs[0]), {shape, staged},
                                                        expressions_.source(op.inputs[2])));
  }

  void stage(const CacheUpdate& update) {
    const Op& op = graph_.ops[update.op];
    const Source source = expressions_.source(op.inputs[1]);
    const Coords origin =
        kernels::update_origin(graph_.shape(op.output), source.shape, expressions_.source(op.inputs[2]));
    // Of the workgroups that read this head, the first writes it.
    Value writes = query_ < 1 && part_ < 1;
    for (size_t axis = 0; axis < batch_.size(); ++axis) {
      if (graph_.shape(update.operand)[axis] == 1) writes = writes && batch_[axis] < 1;
    }
    kernels::for_each_item(k_, update_elements(update), 1, [&](const Index& item) {
      const Coords at = update_coords(update, item);
      const std::array value = {source.at(at)};
      k_.store(staged_memory(update), item, value);
      k_.when(writes, [&] { frame_.output(op.output)(kernels::add(at, origin), value); });
    });
  }

  const FusionGroup& group_;
  const Graph& graph_;
  const DecodeAttentionPlan& plan_;
  const Op& op_;
  const op::Attention& attention_;
  Arithmetic arithmetic_;
  KernelFrame frame_;
  ir::KernelBuilder& k_;
  Expressions& expressions_;
  Coords batch_;
  Index query_;
  Index part_;
};

}  // namespace

ir::Kernel DecodeAttentionPlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  return DecodeAttentionGenerator(group, *this, target, next_bytes).generate();
}

}  // namespace litefuse::compiler

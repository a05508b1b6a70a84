// Emits the kernel of an AttentionPlan.

#include "compiler/attention/attention_plan.h"
#include "compiler/codegen/kernel_frame.h"
#include "kernels/access/views.h"
#include "kernels/attention/flash_attention.h"
#include "kernels/elementwise.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using kernels::Coords;

// Only the batch axes broadcast here: beyond a matrix of one row or column lie zeros too.
Value read_matrix(const kernels::Source& source, Coords batch, const Index& row, const Index& column) {
  batch = kernels::broadcast_coords(batch, Shape(source.shape.begin(), source.shape.end() - 2));
  batch.insert(batch.end(), {row, column});
  return read_or(source, batch, 0);
}

kernels::AttentionOperand operand_of(KernelFrame& frame, TensorId id, bool keys_are_rows,
                                     const std::optional<MappedOperand>& mapped) {
  kernels::AttentionOperand operand;
  operand.at = [source = frame.expressions().source(id), keys_are_rows](const Coords& batch, const Index& key,
                                                                        const Index& channel) {
    return keys_are_rows ? read_matrix(source, batch, key, channel) : read_matrix(source, batch, channel, key);
  };
  if (!mapped) return operand;
  ir::TensorMap map = mapped->map;
  map.parameter = frame.parameter_of(mapped->input);
  operand.tensor_map = frame.builder().add_tensor_map(std::move(map));
  operand.map_batch = [axes = mapped->batch_axes](const Coords& batch) {
    Coords at;
    for (const size_t axis : axes) at.push_back(batch[axis]);
    return at;
  };
  return operand;
}

}  // namespace

ir::Kernel AttentionPlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  KernelFrame frame("flash_attention_kernel", group, *this, target, next_bytes);
  for (const PackedConstant& constant : constants) frame.bind_constant(constant);
  const Op& op = group.graph.ops.back();
  const auto& attention = *op.as<op::Attention>();
  const Expressions& expressions = frame.expressions();
  kernels::AttentionProblem problem{
      .query = [source = expressions.source(op.inputs[0])](
                   const Coords& batch, const Index& query,
                   const Index& channel) { return read_matrix(source, batch, query, channel); },
      .keys = operand_of(frame, op.inputs[1], attention.transpose_keys, mapped[0]),
      .values = operand_of(frame, op.inputs[2], !attention.transpose_values, mapped[1]),
      .scale = attention.scale,
      .sink = frame.output(op.output)};
  if (score_steps > 0) {
    problem.modify_score = [&](Coords at, const Index& query, const Index& key, Value score) {
      at.insert(at.end(), {query, key});
      for (const op::ScoreStep& step : attention.steps) {
        ir::Values arguments;
        for (const int input : step.arguments) {
          if (input < 0) {
            arguments.push_back(score);
            continue;
          }
          const kernels::Source source = expressions.source(op.inputs[input]);
          arguments.push_back(source.at(kernels::broadcast_coords(at, source.shape)));
        }
        score = kernels::evaluate(step.function, arguments, ElementType::kF32, ElementType::kF32,
                                  kernels::Accuracy::kFloat, target.arithmetic);
      }
      return score;
    };
  }
  if (attention.has_key_limit && target.conditional_barriers) {
    const kernels::Source limit = expressions.source(op.inputs.back());
    problem.key_limit = limit.at(Coords(limit.shape.size()));
  }
  flash_attention(frame.builder(), config, problem, [&] {
    frame.await_inputs();
    if (problem.key_limit) frame.builder().let(*problem.key_limit);
  });
  return frame.finish(resident);
}

}  // namespace litefuse::compiler

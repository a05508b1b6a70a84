#include "graph/build/recurrence.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/error.h"

namespace litefuse::lowering {
namespace {

constexpr int64_t kMaxUnrolledSteps = 4096;
constexpr int64_t kMaxStoredElements = 1 << 12;

int64_t stored_elements(const Graph& cell) {
  int64_t stored = 0;
  for (const TensorId id : cell.outputs) stored += 2 * element_count(cell.shape(id));
  for (const Op& op : cell.ops) {
    if (op.traits().form != op::Form::kAnchor) continue;
    stored += element_count(cell.shape(op.output)) + element_count(cell.shape(op.inputs[0]));
    const bool has_weights = op.inputs.size() == 1 || std::ranges::count(cell.inputs, op.inputs[1]) > 0;
    if (!has_weights) stored += element_count(cell.shape(op.inputs[1]));
  }
  return stored;
}

Term swap_batch_and_time(Term sequence) { return sequence.emit(op::Transpose{{1, 0, 2}}); }

Recurrence unroll(Term inputs, TimeOrder order, RecurrentState state, const RecurrentCell& cell) {
  const Shape shape = inputs.shape();
  const int64_t time = order.is_time_major ? 0 : 1;
  const int64_t steps = shape[time];
  if (steps > kMaxUnrolledSteps) reject("it has {} steps but, with this cell, may have {}", steps, kMaxUnrolledSteps);
  Shape one_step = state[0].shape();
  one_step.insert(one_step.begin() + time, 1);
  std::vector<Term> outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = order.is_reversed ? steps - 1 - i : i;
    state = cell(inputs.slice(time, step, 1).reshape({shape[1 - time], shape[2]}), state);
    outputs[step] = state[0].reshape(one_step);
  }
  return {concatenate(outputs, time), std::move(state)};
}

// Nothing if the cell does not treat the rows of a batch alike.
std::optional<TracedCell> trace(Term inputs, const RecurrentState& state, const RecurrentCell& cell) {
  CellTracer tracer(*inputs.builder);
  const Term input = tracer.add_input(inputs.type(), {1, inputs.shape()[2]});
  RecurrentState rows;
  for (const Term& part : state) rows.push_back(tracer.add_input(part.type(), {1, part.shape()[1]}));
  const RecurrentState next = cell(input, rows);
  TracedCell traced = tracer.finish(next);
  if (!std::ranges::equal(next, rows, {}, &Term::shape, &Term::shape)) return std::nullopt;
  return traced;
}

}  // namespace

Term CellTracer::add_input(ElementType type, Shape shape) {
  copies_[static_cast<TensorId>(builder_.graph.tensors.size())] = cell_.add_input(type, shape);
  builder_.graph.tensors.push_back({.type = type, .shape = std::move(shape)});
  return {&builder_, static_cast<TensorId>(builder_.graph.tensors.size()) - 1};
}

TracedCell CellTracer::finish(const std::vector<Term>& outputs) {
  Graph& outer = builder_.graph;
  const std::vector<Op> traced(outer.ops.begin() + static_cast<ptrdiff_t>(first_op_), outer.ops.end());
  outer.ops.resize(first_op_);
  std::vector<bool> is_needed(outer.tensors.size());
  for (const Term& output : outputs) is_needed[output.id] = true;
  for (auto op = traced.rbegin(); op != traced.rend(); ++op) {
    for (const TensorId id : op->inputs) is_needed[id] = is_needed[id] || is_needed[op->output];
  }

  TracedCell result;
  std::map<TensorId, TensorId> captured;
  const auto copy_of = [&](TensorId id) {
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    const auto [entry, is_new] = captured.try_emplace(id);
    if (!is_new) return entry->second;
    const Tensor& tensor = outer.tensors[id];
    if (tensor.constant && element_count(tensor.shape) == 1)
      return entry->second = cell_.add_constant(tensor.type, tensor.shape, *tensor.constant);
    result.operands.push_back(id);
    return entry->second = cell_.add_input(tensor.type, tensor.shape);
  };
  for (const Op& op : traced) {
    if (std::ranges::none_of(op.inputs, [&](TensorId id) { return copies_.contains(id); })) {
      outer.ops.push_back(op);
    } else if (is_needed[op.output]) {
      std::vector<TensorId> inputs(op.inputs.size());
      std::ranges::transform(op.inputs, inputs.begin(), copy_of);
      copies_[op.output] = cell_.add_op(op.attributes, std::move(inputs));
    } else {
      copies_[op.output] = -1;
    }
  }
  for (const Term& output : outputs) cell_.outputs.push_back(copy_of(output.id));
  result.graph = std::make_shared<const Graph>(std::move(cell_));
  return result;
}

bool fits_a_workgroup(const Graph& cell) { return stored_elements(cell) <= kMaxStoredElements; }

// The loop runs on one compute unit for each row of the batch, whereas each unrolled step has all of them. So large
// cells are unrolled, unless compiling so many steps, or compiling for each length, would take far too long.
bool is_worth_a_loop(const Graph& cell, int64_t steps, bool is_for_any_length) {
  constexpr int64_t kMaxMultiplications = 1 << 17;
  constexpr int64_t kManySteps = 512;
  if (steps > kManySteps) return true;
  // Most devices have that much. On the others, a range falls back to exact kernels.
  if (is_for_any_length) return stored_elements(cell) <= 2 * kMaxStoredElements;
  int64_t multiplications = 0;
  for (const Op& op : cell.ops) {
    if (op.as<op::MatMul>() != nullptr)
      multiplications += element_count(cell.shape(op.output)) * cell.shape(op.inputs[0]).back();
  }
  return steps > 1 && multiplications <= kMaxMultiplications && fits_a_workgroup(cell);
}

Recurrence recur(Term inputs, TimeOrder order, RecurrentState state, const RecurrentCell& cell) {
  const int64_t steps = inputs.shape()[order.is_time_major ? 0 : 1];
  if (steps < 1) reject("it has no steps");
  const bool has_rows = element_count(inputs.shape()) > 0 && element_count(state[0].shape()) > 0;
  const std::optional<TracedCell> traced = steps > 1 && has_rows ? trace(inputs, state, cell) : std::nullopt;
  if (!traced || !is_worth_a_loop(*traced->graph, steps, inputs.builder->keeps_structure))
    return unroll(inputs, order, std::move(state), cell);

  GraphBuilder& b = *inputs.builder;
  std::vector<TensorId> operands = {(order.is_time_major ? swap_batch_and_time(inputs) : inputs).id};
  for (const Term& part : state) operands.push_back(part.id);
  operands.insert(operands.end(), traced->operands.begin(), traced->operands.end());
  const Term all{&b, b.graph.add_op(op::Recurrence{traced->graph, static_cast<int>(traced->graph->outputs.size()),
                                                   order.is_reversed},
                                    operands, b.origin)};

  Recurrence result;
  int64_t offset = 0;
  for (const Term& part : state) {
    const Term history = all.slice(2, offset, part.shape()[1]);
    if (offset == 0) result.outputs = (order.is_time_major ? swap_batch_and_time(history) : history).to(part.type());
    result.state.push_back(
        history.slice(1, order.is_reversed ? 0 : steps - 1, 1).reshape(part.shape()).to(part.type()));
    offset += part.shape()[1];
  }
  return result;
}

}  // namespace litefuse::lowering

// The steps that the host takes between two segments.
#include <algorithm>

#include "graph/build/budget.h"
#include "graph/infer.h"
#include "litert/lower/rule.h"
#include "runtime/control_flow/stepper.h"

namespace litefuse {
namespace {

using lowering::Key;
using lowering::Structure;

// An op whose arguments have had more values than this, such as a slice by a counter, is not worth more kernels.
constexpr size_t kMaxCompiledArguments = 16;
constexpr int64_t kTurnsBetweenWaits = 64;

// Constants that change from one call to the next would each get a program of their own.
void forget_constant(Value& value, const model::Tensor& declared) {
  if (value.operand.constant && declared.kind != model::Kind::kResource) value = value.as_computed();
}

}  // namespace

void Stepper::host_step(Call& call, size_t position) {
  const model::Op& op = call.subgraph.ops[position];
  const Structure structure = lowering::structure_of(op);
  if (lowering::callees_of(op).empty() && structure != Structure::kHost) return run_with_arguments(call, position);
  // As for a call that is inlined; see litert/lower/segment.cpp.
  for (const int callee : lowering::callees_of(op)) state_.reset_variable_tensors(instance_.outline, callee);
  try {
    std::vector<Value> results;
    if (structure == Structure::kHost) {
      note_host_step(call, position, "computes it");
      results = host_op(call, op);
    } else if (structure == Structure::kIf) {
      note_host_step(call, position, "chooses the branch");
      results = branch(call, op);
    } else if (structure == Structure::kWhile) {
      note_host_step(call, position, "drives the loop");
      results = loop(call, op);
    } else if (structure == Structure::kComposite) {
      note_host_step(call, position, "calls the decomposition");
      results = this->call(op.options.decomposition_subgraph, values_of(call, op.inputs));
    } else if (state_.initialized.insert(op.options.init_subgraph).second) {
      note_host_step(call, position, "initializes the state, in the first run");
      results = this->call(op.options.init_subgraph, values_of(call, op.inputs));
    }
    for (size_t i = 0; i < results.size(); ++i) call.values[op.outputs[i]] = std::move(results[i]);
  } catch (const InputError& error) {
    reject("{}: {}", lowering::describe_op(call.subgraph, position), error.what());
  }
}

void Stepper::note_host_step(const Call& call, size_t position, const char* task) {
  if (is_dry_run_) ++host_steps_;
  if (visitor_) visitor_({call.index, position, position + 1, nullptr, task, {}, is_guessing_});
}

// In a rehearsal, one that is not known is true.
bool Stepper::is_true(const Value& condition) {
  const lowering::Operand& operand = condition.operand;
  if (!is_dry_run_ || operand.constant) return lowering::truth_of(operand.type, fetch({condition})[0].bytes);
  return !lowering::truth_of(operand.type, zero_bytes(std::min<size_t>(operand.bytes(), 2)));
}

void Stepper::note_shapes(const std::vector<Value>& a, const std::vector<Value>& b) {
  for (size_t i = 0; i < a.size(); ++i) is_guessing_ = is_guessing_ || a[i].operand.shape != b[i].operand.shape;
}

std::vector<Value> Stepper::branch(const Call& call, const model::Op& op) {
  const Value condition = value_of(call, op.inputs[0]);
  const std::vector<Value> arguments = values_of(call, lowering::arguments_of(op));
  std::vector<Value> results =
      this->call(is_true(condition) ? op.options.then_subgraph : op.options.else_subgraph, arguments);
  if (condition.operand.constant) return results;
  if (is_dry_run_) note_shapes(results, this->call(op.options.else_subgraph, arguments));
  for (size_t i = 0; i < results.size(); ++i) forget_constant(results[i], call.subgraph.tensors[op.outputs[i]]);
  return results;
}

std::vector<Value> Stepper::loop(const Call& call, const model::Op& op) {
  const model::Subgraph& body = instance_.file->model.subgraphs[op.options.body_subgraph];
  std::vector<Value> carried = values_of(call, op.inputs);
  while (true) {
    for (size_t i = 0; i < carried.size(); ++i) {
      if (body.outputs[i] != body.inputs[i]) forget_constant(carried[i], body.tensors[body.inputs[i]]);
    }
    if (!is_true(this->call(op.options.cond_subgraph, carried)[0])) return carried;
    if (is_dry_run_) {
      std::vector<Value> next = this->call(op.options.body_subgraph, carried);
      note_shapes(carried, next);
      return carried;
    }
    if (++turns_ > kMaxLoopIterations) reject("the run's loops pass the limit of {} turns", kMaxLoopIterations);
    // A constant condition is never waited for, so nothing else would bound the queue.
    if (instance_.device && turns_ % kTurnsBetweenWaits == 0) instance_.device->wait();
    carried = this->call(op.options.body_subgraph, std::move(carried));
  }
}

std::vector<Value> Stepper::host_op(const Call& call, const model::Op& op) {
  std::vector<Value> inputs = values_of(call, op.inputs);
  if (is_dry_run_) {
    if (!host::has_fixed_shapes(call.subgraph, op)) return guess(call.subgraph, op.outputs);
    for (Value& input : inputs) {
      check_host_size(input.operand.shape);
      if (!input.operand.constant) input = {input.operand, zero_bytes(input.operand.bytes())};
    }
  }
  std::vector<Value> results;
  for (HostTensor& result : host::run({call.subgraph, op, fetch(inputs)}))
    results.push_back(host_value(std::move(result)));
  return results;
}

// For an op whose rule asks for the values of inputs. It is lowered alone, so that the ops around it do not depend on
// those values, but only on the shapes that they lead to.
void Stepper::run_with_arguments(Call& call, size_t position) {
  const model::Op& op = call.subgraph.ops[position];
  if (is_dry_run_) {
    note_host_step(call, position, "reads its arguments");
    std::vector<Value> results = guess(call.subgraph, op.outputs);
    for (size_t i = 0; i < results.size(); ++i) call.values[op.outputs[i]] = std::move(results[i]);
    return;
  }
  const Site site = {call.index, position, true};
  std::map<Key, Value> known;
  const auto make_known = [&](Key key) {
    const Value* value = find(call, key);
    if (value == nullptr || value->operand.constant || known.contains(key)) return;
    HostTensor tensor = fetch({*value})[0];
    known[key] = {{tensor.type, tensor.shape, tensor.bytes}};
  };
  const Routine::Find find_known = [&](Key key) { return known.contains(key) ? &known[key] : find(call, key); };
  for (const Key key : arguments_[site]) make_known(key);

  const std::list<Routine>& compiled = routines_[site];
  const auto fits = [&](const Routine& routine) { return routine.fits(find_known); };
  if (compiled.size() >= kMaxCompiledArguments && std::ranges::none_of(compiled, fits)) {
    note_host_step(call, position, "computes it, as its arguments keep changing");
    for (const int input : op.inputs) {
      if (input != model::kAbsent) make_known(instance_.outline.key_of(call.index, input));
    }
    Routine folded = lower(call, position, true, find_known);
    return execute(call, position, folded, find_known, true);
  }
  note_host_step(call, position, "reads its arguments");
  Routine* routine = nullptr;
  while (routine == nullptr) {
    try {
      routine = &routine_at(call, position, true, find_known);
    } catch (const lowering::NeedsValue& needed) {
      ensure(arguments_[site].insert(needed.key).second, "a rule asks again for a value that it was given");
      make_known(needed.key);
    }
  }
  execute(call, position, *routine, find_known, true);
}

std::vector<Value> Stepper::guess(const model::Subgraph& subgraph, const std::vector<int>& tensors) {
  is_guessing_ = true;
  std::vector<Value> values;
  for (const int tensor : tensors) {
    const model::Tensor& declared = subgraph.tensors[tensor];
    check_shape(declared.shape);
    values.push_back({lowering::unknown_operand(declared.type.value_or(ElementType::kI32), declared.shape)});
  }
  return values;
}

}  // namespace litefuse

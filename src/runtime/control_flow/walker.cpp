#include "runtime/control_flow/walker.h"

#include <optional>
#include <utility>

#include "base/interrupt.h"
#include "litert/lower/counted_loop.h"
#include "litert/lower/rule.h"

namespace litefuse {
namespace {

using lowering::Key;
using lowering::Structure;

// A constant that changes from one call to the next would get a compiled segment for each of its values.
void forget_constant(Value& value, const model::Tensor& declared) {
  if (value.operand.constant && declared.kind != model::Kind::kResource) value = value.as_computed();
}

}  // namespace

Walker::Walker(SegmentCache& segments, State state, StepVisitor visitor, int64_t max_calls)
    : segments_(segments), state_(std::move(state)), visitor_(std::move(visitor)), max_calls_(max_calls) {}

Walker::Frame Walker::enter(int subgraph, std::vector<Value> arguments) {
  if (++calls_ > max_calls_) reject("it calls subgraphs more than the limit of {} times", max_calls_);
  check_interrupt();
  Frame frame{subgraph, instance().file->model.subgraphs[subgraph]};
  for (size_t i = 0; i < arguments.size(); ++i) frame.values[frame.subgraph.inputs[i]] = std::move(arguments[i]);
  return frame;
}

std::vector<Value> Walker::walk(Frame& frame) {
  const CompiledSegment::Find find_here = [&](Key key) { return find(frame, key); };
  for (Site site{frame.index};; ++site.first) {
    CompiledSegment& segment = segments_.find_or_lower(site, find_here);
    store(frame, segment, take_segment(site, segment, find_here));
    site.first = segment.end();
    if (site.first == frame.subgraph.ops.size()) break;
    take_host_step(frame, site.first);
  }
  std::vector<Value> results = values_of(frame, frame.subgraph.outputs);
  if (frame.index == segments_.options().subgraph) {
    for (const int tensor : segments_.options().kept) results.push_back(value_of(frame, tensor));
  }
  return results;
}

std::vector<Value> Walker::call(int subgraph, std::vector<Value> arguments) {
  Frame frame = enter(subgraph, std::move(arguments));
  return walk(frame);
}

const Value* Walker::find(const Frame& frame, Key key) const {
  const std::map<Key, Value>& values = lowering::is_variable(key) ? state_.variables : frame.values;
  const auto found = values.find(key);
  return found == values.end() ? nullptr : &found->second;
}

Value Walker::value_of(const Frame& frame, int tensor) const {
  const bool is_variable = frame.subgraph.tensors[tensor].is_variable;
  const Value* value = find(frame, is_variable ? instance().outline.key_of(frame.index, tensor) : tensor);
  return value != nullptr ? *value : Value{lowering::constant_operand(frame.subgraph, tensor)};
}

std::vector<Value> Walker::values_of(const Frame& frame, const std::vector<int>& tensors) const {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const int tensor : tensors) values.push_back(value_of(frame, tensor));
  return values;
}

void Walker::store(Frame& frame, const CompiledSegment& segment, std::vector<Value> writes) {
  for (size_t i = 0; i < writes.size(); ++i) {
    const Key key = segment.writes()[i].key;
    if (lowering::is_variable(key)) {
      state_.variables[key] = writes[i].as_computed();
    } else {
      frame.values[key] = std::move(writes[i]);
    }
  }
}

void Walker::take_host_step(Frame& frame, size_t index) {
  const model::Op& op = frame.subgraph.ops[index];
  const Structure structure = lowering::structure_of(op);
  if (lowering::callees_of(op).empty() && structure != Structure::kHost) return take_op_with_arguments(frame, index);
  // LiteRT resets a called subgraph's variable tensors each time that the calling op runs.
  for (const int callee : lowering::callees_of(op)) state_.reset_variable_tensors(instance().outline, callee);
  try {
    std::vector<Value> results;
    if (structure == Structure::kHost) {
      note_host_step(frame, index, "computes it");
      results = take_host_op(frame, op);
    } else if (structure == Structure::kIf) {
      note_host_step(frame, index, "chooses the branch");
      results = branch(frame, op);
    } else if (structure == Structure::kWhile) {
      note_host_step(frame, index, "drives the loop");
      results = loop(frame, op);
    } else if (structure == Structure::kComposite) {
      note_host_step(frame, index, "calls the decomposition");
      results = call(op.options.decomposition_subgraph, values_of(frame, op.inputs));
    } else if (state_.initialized.insert(op.options.init_subgraph).second) {
      note_host_step(frame, index, "initializes the state, in the first run");
      results = call(op.options.init_subgraph, values_of(frame, op.inputs));
    }
    for (size_t i = 0; i < results.size(); ++i) frame.values[op.outputs[i]] = std::move(results[i]);
  } catch (const InputError& error) {
    reject("{}: {}", lowering::describe_op(frame.subgraph, index), error.what());
  }
}

std::vector<Value> Walker::branch(const Frame& frame, const model::Op& op) {
  const Value condition = value_of(frame, op.inputs[0]);
  const std::vector<Value> arguments = values_of(frame, lowering::arguments_of(op));
  std::vector<Value> results =
      call(lowering::branch_taken(op, condition.operand.type, read_selector(condition)), arguments);
  if (condition.operand.constant) return results;
  note_branch(op, arguments, results);
  for (size_t i = 0; i < results.size(); ++i) forget_constant(results[i], frame.subgraph.tensors[op.outputs[i]]);
  return results;
}

std::vector<Value> Walker::loop(const Frame& frame, const model::Op& op) {
  const model::Subgraph& body = instance().file->model.subgraphs[op.options.body_subgraph];
  std::vector<Value> carried = values_of(frame, op.inputs);
  std::vector<lowering::Operand> operands;
  operands.reserve(carried.size());
  for (const Value& value : carried) operands.push_back(value.operand);
  const std::optional<lowering::CountedLoop> counted = lowering::count_iterations(instance().outline, op, operands);
  const auto goes_on = [&](int64_t iteration) {
    if (counted) return iteration < counted->iterations;
    const Value condition = call(op.options.cond_subgraph, carried)[0];
    return lowering::truth_of(condition.operand.type, read_selector(condition));
  };
  for (int64_t iteration = 0;; ++iteration) {
    for (size_t i = 0; i < carried.size(); ++i) {
      if (body.outputs[i] != body.inputs[i]) forget_constant(carried[i], body.tensors[body.inputs[i]]);
    }
    if (!goes_on(iteration) || !iterate(op, carried)) return carried;
  }
}

}  // namespace litefuse

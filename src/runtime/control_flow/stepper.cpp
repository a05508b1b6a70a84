// The steps on the device. Those of the host are in stepper_host.cpp.
#include "runtime/control_flow/stepper.h"

#include <algorithm>

#include "base/text.h"

namespace litefuse {
namespace {

using lowering::Key;

// Of one segment, for different shapes. Each holds its own weights.
constexpr size_t kKeptRoutines = 256;
constexpr int64_t kKeptBytes = int64_t{1} << 30;
// Calls within calls can multiply a small file without bound. A turn of a loop takes two.
constexpr int64_t kMaxCalls = 8 * kMaxLoopIterations;
constexpr int64_t kMaxDryRunCalls = 100'000;

void trim(std::list<Routine>& routines) {
  int64_t bytes = 0;
  for (const Routine& routine : routines) bytes += routine.device_bytes();
  while (routines.size() > kKeptRoutines || (routines.size() > 2 && bytes > kKeptBytes)) {
    bytes -= routines.back().device_bytes();
    routines.pop_back();
  }
}

}  // namespace

Stepper::Stepper(Instance& instance, int subgraph, std::vector<int> kept, StepVisitor visitor)
    : instance_(instance),
      subgraph_(subgraph),
      kept_(std::move(kept)),
      visitor_(std::move(visitor)),
      untuned_(instance.settings) {
  untuned_.tune = Tune::kNone;
}

void Stepper::begin(const State& state, bool is_dry_run) {
  state_ = state;
  is_dry_run_ = is_dry_run;
  is_guessing_ = false;
  turns_ = calls_ = 0;
  unchecked_faults_.clear();
}

std::vector<Value> Stepper::run(std::vector<Value> inputs, State& state, bool prepare_fetch) {
  begin(state, false);
  loads_ = true;
  std::vector<Value> results;
  try {
    results = call(subgraph_, std::move(inputs));
  } catch (const InputError& error) {
    check_faults();
    fail("{}", printable(error.what()));
  }
  for (size_t i = 0; prepare_fetch && i < results.size() - kept_.size(); ++i) results[i].prepare_fetch();
  check_faults();
  if (instance_.device) instance_.device->wait();
  state = std::exchange(state_, {});
  return results;
}

std::vector<Value> Stepper::dry_run(std::vector<Value> inputs, const State& state, bool load) {
  begin(state, true);
  loads_ = load;
  std::optional<std::vector<Value>> results;
  try {
    results = call(subgraph_, std::move(inputs));
  } catch (const InputError&) {
    if (!is_guessing_) throw;
  } catch (const lowering::UnassignedVariable&) {  // NOLINT(bugprone-empty-catch): another signature may assign it.
  }
  state_ = {};
  if (results) return std::move(*results);
  const model::Subgraph& subgraph = instance_.file->model.subgraphs[subgraph_];
  std::vector<int> tensors = subgraph.outputs;
  tensors.insert(tensors.end(), kept_.begin(), kept_.end());
  return guess(subgraph, tensors);
}

std::vector<Value> Stepper::call(int subgraph, std::vector<Value> arguments) {
  const int64_t limit = is_dry_run_ ? kMaxDryRunCalls : kMaxCalls;
  if (++calls_ > limit) reject("it calls subgraphs more than the limit of {} times", limit);
  poll_interrupt();
  Call call{subgraph, instance_.file->model.subgraphs[subgraph]};
  if (subgraph == subgraph_) call.kept = kept_;
  for (size_t i = 0; i < arguments.size(); ++i) call.values[call.subgraph.inputs[i]] = std::move(arguments[i]);
  const Routine::Find find_here = [&](Key key) { return find(call, key); };
  for (size_t position = 0;; ++position) {
    Routine& routine = routine_at(call, position, false, find_here);
    execute(call, position, routine, find_here, false);
    position = routine.end();
    if (position == call.subgraph.ops.size()) break;
    host_step(call, position);
  }
  std::vector<Value> results = values_of(call, call.subgraph.outputs);
  for (const int tensor : call.kept) results.push_back(value_of(call, tensor));
  if (is_dry_run_ && subgraph == subgraph_) {
    for (const auto& [tensor, value] : call.values) shapes_[tensor] = value.operand.shape;
  }
  return results;
}

const Value* Stepper::find(const Call& call, Key key) const {
  const std::map<Key, Value>& values = lowering::is_variable(key) ? state_.variables : call.values;
  const auto found = values.find(key);
  return found == values.end() ? nullptr : &found->second;
}

Value Stepper::value_of(const Call& call, int tensor) const {
  const bool is_variable = call.subgraph.tensors[tensor].is_variable;
  const Value* value = find(call, is_variable ? instance_.outline.key_of(call.index, tensor) : tensor);
  return value != nullptr ? *value : Value{lowering::constant_operand(call.subgraph, tensor)};
}

std::vector<Value> Stepper::values_of(const Call& call, const std::vector<int>& tensors) const {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const int tensor : tensors) values.push_back(value_of(call, tensor));
  return values;
}

Routine Stepper::lower(const Call& call, size_t first, bool one_op, const Routine::Find& find) const {
  const auto find_operand = [&](Key key) {
    const Value* value = find(key);
    return value == nullptr ? nullptr : &value->operand;
  };
  return Routine(lowering::lower_segment(instance_.outline, {call.index, first, find_operand, call.kept, one_op}));
}

Routine& Stepper::routine_at(const Call& call, size_t first, bool one_op, const Routine::Find& find) {
  std::list<Routine>& routines = routines_[{call.index, first, one_op}];
  const auto found = std::ranges::find_if(routines, [&](const Routine& routine) { return routine.fits(find); });
  if (found != routines.end()) {
    routines.splice(routines.begin(), routines, found);
  } else {
    routines.push_front(lower(call, first, one_op, find));
    trim(routines);
  }
  Routine& routine = routines.front();
  if (instance_.device && loads_ && !is_guessing_ && routine.computes() && !routine.is_loaded()) {
    Footprint uncounted;
    routine.load(*instance_.device, is_dry_run_ ? instance_.settings : untuned_, visitor_ != nullptr,
                 is_dry_run_ ? footprint_ : uncounted);
  }
  return routine;
}

void Stepper::execute(Call& call, size_t first, Routine& routine, const Routine::Find& find, bool as_computed) {
  if (visitor_ && routine.computes()) {
    Step step{call.index, first, routine.end(), &routine.graph(), "", {}, is_guessing_};
    for (const Key key : routine.graph_inputs()) {
      if (!is_dry_run_) step.inputs.push_back(find(key)->fetch());
    }
    visitor_(step);
  }
  auto [writes, faults] = is_dry_run_ ? routine.dry_run(find) : routine.run(find);
  for (size_t i = 0; i < writes.size(); ++i) {
    const Key key = routine.writes()[i].key;
    const bool is_variable = lowering::is_variable(key);
    if ((is_variable || as_computed) && writes[i].operand.constant) writes[i] = writes[i].as_computed();
    (is_variable ? state_.variables : call.values)[key] = std::move(writes[i]);
  }
  for (size_t i = 0; !is_dry_run_ && i < faults.size(); ++i)
    unchecked_faults_.emplace_back(routine.faults()[i], std::move(faults[i]));
  if (is_dry_run_ && call.index == subgraph_) shapes_.insert(routine.shapes().begin(), routine.shapes().end());
}

// Faults wait until the host has to read something anyway.
void Stepper::check_faults() {
  const std::vector<std::pair<std::string, Value>> faults = std::exchange(unchecked_faults_, {});
  for (const auto& [message, flags] : faults) flags.prepare_fetch();
  for (const auto& [message, flags] : faults) {
    const Bytes bytes = flags.fetch();
    if (std::ranges::max(bytes.as<int32_t>()) != 0) fail("{}", printable(message));
  }
}

std::vector<HostTensor> Stepper::fetch(const std::vector<Value>& values) {
  for (const Value& value : values) value.prepare_fetch();
  check_faults();
  std::vector<HostTensor> tensors;
  tensors.reserve(values.size());
  for (const Value& value : values) tensors.push_back({value.operand.type, value.operand.shape, value.fetch()});
  return tensors;
}

void Stepper::poll_interrupt() {
  constexpr double kSeconds = 0.02;
  if (!instance_.settings.check_interrupt || since_poll_.seconds() < kSeconds) return;
  instance_.settings.check_interrupt();
  since_poll_ = {};
}

}  // namespace litefuse

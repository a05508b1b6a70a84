#include "runtime/plan.h"

#include <algorithm>
#include <span>
#include <utility>

#include "graph/build/batch.h"
#include "runtime/control_flow/dry_run.h"
#include "runtime/control_flow/execution.h"

namespace litefuse {
namespace {

void check_fits(const IoTensor& tensor, const CallerBuffer& buffer, const char* role) {
  if (tensor.bytes() <= buffer.size()) return;
  reject("{} \"{}\" is {} {}, which takes {} bytes, but its buffer has {}", role, tensor.key, name(tensor.type),
         to_string(tensor.shape), tensor.bytes(), buffer.size());
}

}  // namespace

Plan::Plan(Instance& instance, const LowerOptions& options, std::vector<IoTensor> inputs, std::vector<IoTensor> outputs,
           std::shared_ptr<ShapeRange> range)
    : instance_(instance),
      range_(std::move(range)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      input_copies_(inputs_.size()),
      segments_(instance, options) {
  size_t visits = 0;
  DryRun dry_run(segments_, {}, [&](CompiledSegment& segment) {
    const size_t earlier = visits++;
    if (segment.is_loaded()) return;
    if (range_) {
      range_->load(segment, earlier);
    } else {
      segment.load(*instance.device, instance.settings);
    }
    parameter_bytes_ += segment.parameter_bytes();
    segment.drop_graph();
    footprint_ += segment.footprint();
  });
  std::vector<Value> results = dry_run.infer();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const ElementType type = results[i].operand.type;
    if (type != outputs_[i].type)
      reject("output \"{}\" is declared as {}, but is {}", outputs_[i].key, name(outputs_[i].type), name(type));
  }
  for (Value& result : results) {
    if (segments_.walks() > 1) result = {{result.operand.type, batched_shape(result.operand.shape, segments_.walks())}};
  }
  set_results(std::move(results));
  shapes_ = dry_run.shapes();
  host_steps_ = dry_run.host_steps();
  owns_programs_ = !range_ || dry_run.has_guessed();
  for (const IoTensor& input : inputs_) {
    input_slots_.push_back(range_ ? range_->input_slot(input_slots_.size(), input.type)
                                  : allocate_slot(*instance.device, input.bytes(), BufferUse::kTransfer));
  }
  // With a range, the plan in use may still hold the buffers.
  if (has_fixed_shapes() && !range_) bind_only_segment({decltype(Bindings::inputs)(inputs_.size())});
}

void Plan::drop_results() {
  bound_version_.reset();
  recording_ = nullptr;
  faults_.clear();
  for (Value& result : results_) result.on_device = nullptr;
}

void Plan::yield_buffers() {
  if (!range_) return;
  drop_results();
  std::ranges::fill(input_copies_, nullptr);
}

std::string Plan::description() const {
  if (range_ && has_fixed_shapes())
    return fmt::format("{}padded to the largest shapes of a range",
                       recording_ != nullptr ? recording_->description() + ", " : "");
  if (has_fixed_shapes()) return recording_ != nullptr ? recording_->description() : "nothing to compute";
  return fmt::format("{}, with {} step{} on the host{}",
                     instance_.device->device() != nullptr ? "recorded segments" : "op by op", host_steps_,
                     host_steps_ == 1 ? "" : "s", segments_.walks() > 1 ? ", item by item" : "");
}

void Plan::set_results(std::vector<Value> results) {
  results_ = std::move(results);
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].shape = results_[i].operand.shape;
}

std::vector<Value> Plan::input_values(const Bindings& bindings) const {
  std::vector<Value> values;
  values.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::shared_ptr<CallerBuffer>& bound = bindings.inputs[i];
    if (bound) check_fits(inputs_[i], *bound, "input");
    Value& value = values.emplace_back(Value{lowering::unknown_operand(inputs_[i].type, inputs_[i].shape)});
    if (!value.operand.constant) value.on_device = bound ? bound->slot() : input_slots_[i];
  }
  return values;
}

void Plan::check_output_sizes(const Bindings& bindings) const {
  for (size_t i = 0; i < bindings.outputs.size(); ++i) {
    if (bindings.outputs[i]) check_fits(outputs_[i], *bindings.outputs[i], "output");
  }
}

void Plan::bind_only_segment(const Bindings& bindings) {
  CompiledSegment& segment = *segments_.only_segment();
  check_output_sizes(bindings);
  std::map<lowering::Key, Value> values;
  for (Value& input : input_values(bindings)) values.emplace(inputs_[values.size()].tensor, std::move(input));
  // Kernels write straight into a bound output, unless others still have to read that buffer as an input.
  CompiledSegment::Destinations destinations;
  for (size_t i = 0; i < bindings.outputs.size(); ++i) {
    const std::shared_ptr<CallerBuffer>& bound = bindings.outputs[i];
    if (bound && std::ranges::find(bindings.inputs, bound) == bindings.inputs.end())
      destinations[outputs_[i].tensor] = bound->slot();
  }
  // The last run's buffers go back to the segment, which hands out the same ones again.
  drop_results();

  CompiledSegment::Call call = segment.bind([&](lowering::Key key) { return &values.at(key); }, faults_, destinations);
  for (size_t i = 0; i < call.writes.size(); ++i) values[segment.writes()[i].key] = std::move(call.writes[i]);
  const std::vector<int>& kept = segments_.options().kept;
  for (size_t i = 0; i < results_.size(); ++i)
    results_[i] = values.at(i < outputs_.size() ? outputs_[i].tensor : kept[i - outputs_.size()]);
  for (FaultFlags::Flag& flag : call.faults) faults_.add(std::move(flag));
  recording_ = call.recording;
  if (call.is_repeatable) bound_version_ = bindings.version;
}

// An input may pass unchanged through every step. Its result must not change when the input is next written.
void Plan::detach_from_inputs(std::vector<Value>& results, const std::vector<Value>& inputs) {
  for (Value& result : results) {
    const size_t bytes = result.operand.bytes();
    const auto is_source = [&](const Value& input) {
      return input.on_device == result.on_device && input.operand.bytes() == bytes;
    };
    const size_t i = std::ranges::find_if(inputs, is_source) - inputs.begin();
    if (!result.on_device || i == inputs.size()) continue;
    if (!input_copies_[i]) input_copies_[i] = allocate_slot(*instance_.device, bytes, BufferUse::kTransfer);
    input_copies_[i]->buffer->copy_from(*result.on_device->buffer, bytes);
    result.on_device = input_copies_[i];
  }
}

State Plan::walk(const Bindings& bindings, RunMode mode) {
  const std::vector<Value> inputs = input_values(bindings);
  drop_results();
  if (segments_.walks() > 1) return walk_item_by_item(inputs);
  Execution execution(segments_, faults_);
  if (mode != RunMode::kFetch) execution.leave_outputs_on_device();
  std::vector<Value> results = execution.run(inputs);
  detach_from_inputs(results, inputs);
  set_results(std::move(results));
  return execution.take_state();
}

// The items pass through the host. A model that takes a batch changes no variable, but CALL_ONCE may set some up.
State Plan::walk_item_by_item(const std::vector<Value>& inputs) {
  const int64_t batch = segments_.walks();
  for (const Value& input : inputs) input.prefetch();
  std::vector<Bytes> contents;
  contents.reserve(inputs.size());
  for (const Value& input : inputs) contents.push_back(input.fetch());
  std::vector<lowering::Operand> first;
  std::vector<std::vector<std::byte>> gathered(results_.size());
  for (int64_t item = 0; item < batch; ++item) {
    std::vector<Value> values = segments_.input_placeholders();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t bytes = values[i].operand.bytes();
      const std::span<const std::byte> part = contents[i].as<std::byte>().subspan(bytes * item, bytes);
      values[i].on_host = Bytes::of(std::vector(part.begin(), part.end()));
    }
    Execution execution(segments_, faults_);
    const std::vector<Value> results = execution.run(std::move(values));
    for (const Value& result : results) result.prefetch();
    faults_.check();
    faults_.clear();
    instance_.state = execution.take_state();
    for (size_t i = 0; i < results.size(); ++i) {
      const lowering::Operand& operand = results[i].operand;
      if (item == 0) first.push_back(operand);
      if (operand.shape != first[i].shape) {
        fail("output {} is {} for item 0 but {} for item {}, so they cannot form a batch", i, to_string(first[i].shape),
             to_string(operand.shape), item);
      }
      gathered[i].resize(operand.bytes() * batch);
      results[i].fetch_into(std::span(gathered[i]).subspan(operand.bytes() * item, operand.bytes()));
    }
  }
  std::vector<Value> results;
  results.reserve(first.size());
  for (size_t i = 0; i < first.size(); ++i)
    results.push_back(
        host_value({first[i].type, batched_shape(first[i].shape, batch), Bytes::of(std::move(gathered[i]))}));
  set_results(std::move(results));
  return instance_.state;
}

void Plan::copy_to_bound_outputs(const Bindings& bindings) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    CallerBuffer* bound = bindings.outputs[i].get();
    if (bound == nullptr) continue;
    const Value& result = results_[i];
    Buffer& destination = *bound->slot()->buffer;
    if (!result.on_device) {
      destination.write(result.fetch().as<std::byte>());
    } else if (result.on_device != bound->slot()) {
      destination.copy_from(*result.on_device->buffer, result.operand.bytes());
    }
    bound->note_written();
  }
}

void Plan::run(const Bindings& bindings, RunMode mode) {
  const OpenDevice& device = *instance_.device;
  for (const std::shared_ptr<CallerBuffer>& input : bindings.inputs) {
    if (input) input->upload();
  }
  std::optional<State> next_state;
  if (has_fixed_shapes()) {
    if (bound_version_ != bindings.version) bind_only_segment(bindings);
    if (recording_ != nullptr) recording_->submit();
  } else {
    next_state = walk(bindings, mode);
  }

  // Downloads queue up behind the kernels, so that one wait serves the outputs and the fault flags.
  for (size_t i = 0; mode == RunMode::kFetch && i < outputs_.size(); ++i) {
    if (!bindings.outputs[i] || bindings.outputs[i]->slot() == results_[i].on_device) results_[i].prefetch();
  }
  if (mode != RunMode::kTime || next_state) faults_.check();
  check_output_sizes(bindings);
  copy_to_bound_outputs(bindings);
  if (mode == RunMode::kQueue && !next_state) return device.flush();
  // The flags are checked, so only a lost device can still fail. The old state is freed while the kernels run.
  if (next_state) instance_.state = std::move(*next_state);
  device.wait();
}

}  // namespace litefuse

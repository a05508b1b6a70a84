#include "runtime/control_flow/routine.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "reference/reference.h"

namespace litefuse {
namespace {

using lowering::Key;
using lowering::Operand;

// Buffers that take turns give two recordings, and first turns a few more.
constexpr size_t kKeptRecordings = 16;

bool same_bytes(const Bytes& a, const Bytes& b) {
  return a.size() == b.size() &&
         (a.size() == 0 || a.data() == b.data() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

bool are_alike(const Operand& a, const Operand& b) {
  if (a.stored != nullptr || b.stored != nullptr) return a.stored == b.stored;
  return a.type == b.type && a.shape == b.shape && a.constant.has_value() == b.constant.has_value() &&
         (!a.constant || same_bytes(*a.constant, *b.constant));
}

}  // namespace

LoadedProgram Footprint::add(const Graph& graph, Device& device, const Settings& settings,
                             const ExecutableOptions& options) {
  const auto choose = [&] {
    Chooser chooser(graph, device, settings);
    Program program = chooser.choose();
    tuning.trials += chooser.report().trials;
    if (chooser.report().validation) tuning.validation = chooser.report().validation;
    return program;
  };
  LoadedProgram loaded = plan_and_load(device, choose, options);
  kernels += loaded.program.dispatches.size();
  arena_bytes += loaded.program.arena_bytes;
  return loaded;
}

Routine::Routine(lowering::Segment segment) : segment_(std::move(segment)), faults_(segment_.graph.faults) {
  Graph& graph = segment_.graph;
  std::map<TensorId, Key> keys;
  for (const auto& [key, operand] : segment_.reads) {
    if (!operand.constant) keys.emplace(graph.inputs[keys.size()], key);
  }

  std::vector<TensorId> computed;
  std::map<TensorId, size_t> places;
  const auto add_output = [&](TensorId id, BufferUse use) {
    const Operand operand = {graph.tensors[id].type, graph.shape(id)};
    outputs_.push_back({operand, SlotPool(operand.bytes(), use)});
    computed.push_back(id);
  };
  for (size_t i = 0; i < segment_.writes.size(); ++i) {
    const TensorId id = graph.outputs[i];
    const bool is_variable = lowering::is_variable(segment_.writes[i].key);
    Source& source = sources_.emplace_back();
    if (graph.is_constant(id)) continue;
    // A variable gets a copy, since the user may write to an input of the model in place.
    if (keys.contains(id) && !is_variable) {
      source.read = keys[id];
      continue;
    }
    const auto [place, is_new] = places.try_emplace(id, computed.size());
    if (is_new) add_output(id, is_variable ? BufferUse::kResident : BufferUse::kTransfer);
    source.output = place->second;
  }
  for (size_t i = segment_.writes.size(); i < graph.outputs.size(); ++i)
    add_output(graph.outputs[i], BufferUse::kTransfer);

  std::vector<bool> is_read(graph.tensors.size());
  for (const TensorId id : computed) is_read[id] = true;
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) is_read[id] = true;
  }
  std::erase_if(graph.inputs, [&](TensorId id) { return !is_read[id]; });
  for (const TensorId id : graph.inputs) inputs_.push_back(keys[id]);
  graph.outputs = std::move(computed);
  remove_unused(graph);
  verify(graph);
}

bool Routine::fits(const Find& find) const {
  return std::ranges::all_of(segment_.reads, [&](const lowering::Segment::Link& read) {
    const Value* value = find(read.key);
    return value != nullptr && are_alike(value->operand, read.operand);
  });
}

void Routine::load(Device& device, const Settings& settings, bool keep_graph, Footprint& footprint) {
  auto [program, executable] = footprint.add(segment_.graph, device, settings, {.external_io = true});
  executable_ = std::move(executable);
  device_ = &device;
  for (const Allocation& allocation : program.allocations) device_bytes_ += allocation.bytes;
  uploads_.resize(inputs_.size());
  if (!keep_graph) segment_.graph = {};
}

std::shared_ptr<Buffer> Routine::buffer_of(const Value& value, Upload& upload) {
  if (value.on_device) return value.on_device->buffer;
  if (!upload.buffer) upload.buffer = allocate_port(*device_, value.on_host.size(), BufferUse::kTransfer);
  if (upload.contents.data() != value.on_host.data()) {
    upload.buffer->write(value.on_host.as<std::byte>());
    upload.contents = value.on_host;
  }
  return upload.buffer;
}

Recording& Routine::recording_for(std::vector<std::shared_ptr<Buffer>> ports) {
  const auto found = std::ranges::find(recordings_, ports, &Bound::ports);
  if (found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
  } else {
    std::unique_ptr<Recording> recording = executable_->record(ports);
    recordings_.push_front({std::move(ports), std::move(recording)});
    if (recordings_.size() > kKeptRecordings) recordings_.pop_back();
  }
  return *recordings_.front().recording;
}

std::vector<Value> Routine::run_on_device(const Find& find) {
  std::vector<std::shared_ptr<Buffer>> ports;
  ports.reserve(inputs_.size() + outputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) ports.push_back(buffer_of(*find(inputs_[i]), uploads_[i]));
  std::vector<Value> outputs;
  outputs.reserve(outputs_.size());
  for (Output& output : outputs_) {
    outputs.push_back({output.operand, {}, output.pool.take(*device_)});
    ports.push_back(outputs.back().on_device->buffer);
  }
  recording_for(std::move(ports)).submit();
  return outputs;
}

std::vector<Value> Routine::run_on_reference(const Find& find) const {
  std::vector<Bytes> inputs;
  inputs.reserve(inputs_.size());
  for (const Key key : inputs_) inputs.push_back(find(key)->fetch());
  std::vector<Value> outputs;
  for (Bytes& bytes : reference::run(segment_.graph, inputs))
    outputs.push_back({outputs_[outputs.size()].operand, std::move(bytes)});
  return outputs;
}

Routine::Results Routine::deal_out(const std::vector<Value>& outputs, const Find& find) const {
  Results results{.faults = {outputs.end() - std::ssize(faults_), outputs.end()}};
  results.writes.reserve(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto& [output, read] = sources_[i];
    results.writes.push_back(output ? outputs[*output] : read ? *find(*read) : Value{segment_.writes[i].operand});
  }
  return results;
}

Routine::Results Routine::run(const Find& find) {
  if (!computes()) return deal_out({}, find);
  return deal_out(is_loaded() ? run_on_device(find) : run_on_reference(find), find);
}

Routine::Results Routine::dry_run(const Find& find) const {
  std::vector<Value> outputs;
  outputs.reserve(outputs_.size());
  for (const Output& output : outputs_) outputs.push_back({output.operand});
  return deal_out(outputs, find);
}

}  // namespace litefuse

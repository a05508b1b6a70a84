#include "runtime/control_flow/compiled_segment.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace litefuse {
namespace {

using lowering::Key;
using lowering::Operand;

// Alternating buffers need two recordings, and a loop's first iterations a few more.
constexpr size_t kMaxRecordings = 16;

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

CompiledSegment::CompiledSegment(lowering::Segment segment)
    : segment_(std::move(segment)), faults_(segment_.graph.faults) {
  Graph& graph = segment_.graph;
  std::map<TensorId, Key> keys;
  for (const auto& [key, operand] : segment_.reads) {
    if (!operand.constant) keys.emplace(graph.inputs[keys.size()], key);
  }

  std::vector<TensorId> computed;
  std::map<TensorId, size_t> output_of;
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
    const auto [entry, is_new] = output_of.try_emplace(id, computed.size());
    source.output = entry->second;
    if (!is_new) continue;
    add_output(id, is_variable ? BufferUse::kResident : BufferUse::kTransfer);
    computed.push_back(id);
  }
  for (const TensorId flag : std::span(graph.outputs).last(faults_.size())) {
    add_output(flag, BufferUse::kTransfer);
    computed.push_back(flag);
  }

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

CompiledSegment::CompiledSegment(WholeGraph whole, const model::Subgraph& subgraph)
    : segment_{.end = subgraph.ops.size(), .graph = std::move(whole.graph), .shapes = std::move(whole.shapes)},
      faults_(segment_.graph.faults),
      inputs_(subgraph.inputs) {
  const Graph& graph = segment_.graph;
  for (size_t i = 0; i < inputs_.size(); ++i)
    segment_.reads.push_back({inputs_[i], {graph.tensors[graph.inputs[i]].type, graph.shape(graph.inputs[i])}});
  for (const TensorId id : graph.outputs) add_output(id, BufferUse::kTransfer);
  for (const std::vector<int>* tensors : {&subgraph.outputs, &std::as_const(whole.kept)}) {
    for (const int tensor : *tensors) {
      segment_.writes.push_back({tensor, outputs_[sources_.size()].operand});
      sources_.push_back({.output = sources_.size()});
    }
  }
  for (auto& [tensor, operand] : whole.kept_constants) {
    segment_.writes.push_back({tensor, std::move(operand)});
    sources_.emplace_back();
  }
}

void CompiledSegment::add_output(TensorId id, BufferUse use) {
  const Operand operand = {segment_.graph.tensors[id].type, segment_.graph.shape(id)};
  outputs_.push_back({operand, SlotPool(operand.bytes(), use)});
}

bool CompiledSegment::fits(const Find& find) const {
  return std::ranges::all_of(segment_.reads, [&](const lowering::Segment::Link& read) {
    const Value* value = find(read.key);
    return value != nullptr && are_alike(value->operand, read.operand);
  });
}

void CompiledSegment::load(const OpenDevice& device, const Settings& settings) {
  loaded_.emplace(segment_.graph, device, settings);
  device_ = &device;
  uploads_.resize(inputs_.size());
}

std::shared_ptr<Slot> CompiledSegment::slot_of(const Value& value, Upload& upload) {
  if (value.on_device) return value.on_device;
  if (!upload.slot) upload.slot = allocate_slot(*device_, value.on_host.size(), BufferUse::kTransfer);
  if (upload.contents.data() != value.on_host.data()) {
    upload.slot->buffer->write(value.on_host.as<std::byte>());
    upload.contents = value.on_host;
  }
  return upload.slot;
}

Recording& CompiledSegment::recording_for(const std::vector<std::shared_ptr<Slot>>& slots) {
  // A recording must not keep a buffer alive that its owner has given up.
  std::erase_if(recordings_, [](const Recorded& recorded) {
    return std::ranges::any_of(recorded.slots, &std::weak_ptr<Slot>::expired);
  });
  std::vector<std::shared_ptr<Buffer>> buffers;
  buffers.reserve(slots.size());
  for (const std::shared_ptr<Slot>& slot : slots) buffers.push_back(slot->buffer);
  const auto found = std::ranges::find(recordings_, buffers, &Recorded::buffers);
  if (found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
  } else {
    if (!loaded_) internal_error("a segment is bound before it is loaded");
    std::unique_ptr<Recording> recording = loaded_->record(buffers);
    recordings_.push_front({{slots.begin(), slots.end()}, std::move(buffers), std::move(recording)});
    if (recordings_.size() > kMaxRecordings) recordings_.pop_back();
  }
  return *recordings_.front().recording;
}

CompiledSegment::Call CompiledSegment::make_call(const std::vector<Value>& outputs, const Find& find) const {
  Call call;
  call.writes.reserve(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto& [output, read] = sources_[i];
    call.writes.push_back(output ? outputs[*output] : read ? *find(*read) : Value{segment_.writes[i].operand});
  }
  for (size_t i = 0; i < faults_.size(); ++i)
    call.faults.push_back({faults_[i], outputs[outputs.size() - faults_.size() + i]});
  return call;
}

CompiledSegment::Call CompiledSegment::bind(const Find& find, const Destinations& destinations) {
  if (!computes()) return infer(find);
  std::vector<Value> outputs(outputs_.size());
  // Of a tensor that is listed twice, the last write counts.
  for (const auto& [key, slot] : destinations) {
    const auto write = std::ranges::find(writes().rbegin(), writes().rend(), key, &lowering::Segment::Link::key);
    if (write == writes().rend()) continue;
    if (const std::optional<size_t> output = sources_[writes().rend() - write - 1].output)
      outputs[*output].on_device = slot;
  }
  std::vector<std::shared_ptr<Slot>> slots;
  slots.reserve(inputs_.size() + outputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) slots.push_back(slot_of(*find(inputs_[i]), uploads_[i]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].operand = outputs_[i].operand;
    if (!outputs[i].on_device) outputs[i].on_device = outputs_[i].pool.take(*device_);
    slots.push_back(outputs[i].on_device);
  }
  Call call = make_call(outputs, find);
  call.recording = &recording_for(slots);
  return call;
}

CompiledSegment::Call CompiledSegment::infer(const Find& find) const {
  std::vector<Value> outputs;
  outputs.reserve(outputs_.size());
  for (const Output& output : outputs_) outputs.push_back({output.operand});
  return make_call(outputs, find);
}

}  // namespace litefuse

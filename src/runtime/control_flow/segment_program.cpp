#include "runtime/control_flow/segment_program.h"

#include <algorithm>
#include <utility>

namespace litefuse {
namespace {

// Alternating buffers need two recordings, and a loop's first iterations a few more.
constexpr size_t kMaxRecordings = 16;

size_t bytes_of(const Tensor& tensor) { return element_count(tensor.shape) * byte_size(tensor.type); }

}  // namespace

SegmentProgram::SegmentProgram(const Graph& graph, std::span<const BufferUse> uses, const OpenDevice& device,
                               const Settings& settings)
    : device_(device), loaded_(graph, device, settings) {
  for (const TensorId id : graph.inputs) inputs_.push_back({bytes_of(graph.tensors[id])});
  for (size_t i = 0; i < uses.size(); ++i) outputs_.emplace_back(bytes_of(graph.tensors[graph.outputs[i]]), uses[i]);
}

std::shared_ptr<Slot> SegmentProgram::slot_of(const Value& value, Staging& staging) {
  if (value.on_device && value.on_device->bytes >= staging.bytes) return value.on_device;
  if (!staging.slot) staging.slot = allocate_slot(device_, staging.bytes, BufferUse::kTransfer);
  if (value.on_device) {
    staging.slot->buffer->copy_from(*value.on_device->buffer, value.operand.bytes());
    staging.contents = {};
  } else if (staging.contents.data() != value.on_host.data()) {
    staging.slot->buffer->write(value.on_host.as<std::byte>());
    staging.contents = value.on_host;
  }
  return staging.slot;
}

Recording& SegmentProgram::recording_for(const std::vector<std::shared_ptr<Slot>>& slots) {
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
    std::unique_ptr<Recording> recording = loaded_.record(buffers);
    recordings_.push_front({{slots.begin(), slots.end()}, std::move(buffers), std::move(recording)});
    if (recordings_.size() > kMaxRecordings) recordings_.pop_back();
  }
  return *recordings_.front().recording;
}

SegmentProgram::Binding SegmentProgram::bind(std::span<const Value* const> inputs,
                                             std::vector<std::shared_ptr<Slot>>& outputs) {
  ensure(inputs.size() == inputs_.size() && outputs.size() == outputs_.size(), "a program is given other tensors");
  Binding binding;
  std::vector<std::shared_ptr<Slot>> slots;
  slots.reserve(inputs.size() + outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    slots.push_back(slot_of(*inputs[i], inputs_[i]));
    if (inputs[i]->on_device && inputs[i]->on_device != slots.back()) binding.is_repeatable = false;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) outputs[i] = outputs_[i].take(device_);
    slots.push_back(outputs[i]);
  }
  binding.recording = &recording_for(slots);
  return binding;
}

}  // namespace litefuse

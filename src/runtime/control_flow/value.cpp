#include "runtime/control_flow/value.h"

#include <algorithm>
#include <utility>

namespace litefuse {

std::shared_ptr<Slot> allocate_slot(const OpenDevice& device, size_t bytes, BufferUse use) {
  return std::make_shared<Slot>(Slot{device.allocate(bytes, use), bytes});
}

Bytes Value::fetch() const {
  if (operand.constant) return *operand.constant;
  if (!on_device) return on_host;
  // This thread reads the bytes next, so it copies them itself, into its own cache.
  if (std::span<std::byte> pinned = on_device->buffer->pinned_memory(); !pinned.empty()) {
    pinned = pinned.first(operand.bytes());
    on_device->buffer->read(pinned);
    return Bytes::of(std::vector<std::byte>(pinned.data(), pinned.data() + pinned.size()));
  }
  std::vector<std::byte> bytes(operand.bytes());
  on_device->buffer->read(bytes);
  return Bytes::of(std::move(bytes));
}

void Value::fetch_into(std::span<std::byte> bytes) const {
  ensure(operand.bytes() == bytes.size(), "a tensor and its destination differ in size");
  if (on_device) return on_device->buffer->read(bytes);
  const Bytes held = fetch();
  std::copy_n(held.data(), held.size(), bytes.begin());
}

void Value::prefetch() const {
  if (on_device) on_device->buffer->prepare_read();
}

Value Value::as_computed() const {
  return operand.constant ? host_value({operand.type, operand.shape, *operand.constant}) : *this;
}

Value host_value(HostTensor tensor) {
  return {lowering::unknown_operand(tensor.type, tensor.shape), std::move(tensor.bytes)};
}

Bytes zero_bytes(size_t count) { return Bytes::of(std::vector<std::byte>(count)); }

std::shared_ptr<Slot> SlotPool::take(const OpenDevice& device) {
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (slot.use_count() == 1) return slot;
  }
  return slots_.emplace_back(allocate_slot(device, bytes_, use_));
}

}  // namespace litefuse

#include "runtime/control_flow/value.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace litefuse {

Bytes Value::fetch() const {
  if (operand.constant) return *operand.constant;
  if (!on_device) return on_host;
  std::vector<std::byte> bytes(operand.bytes());
  on_device->buffer->read(bytes);
  return Bytes::of(std::move(bytes));
}

void Value::prepare_fetch() const {
  if (on_device) on_device->buffer->prepare_read();
}

Value Value::as_computed() const {
  return operand.constant ? host_value({operand.type, operand.shape, *operand.constant}) : *this;
}

Value host_value(HostTensor tensor) {
  return {lowering::unknown_operand(tensor.type, tensor.shape), std::move(tensor.bytes)};
}

Bytes zero_bytes(size_t count) { return Bytes::of(std::vector<std::byte>(count)); }

std::shared_ptr<Buffer> allocate_port(Device& device, size_t bytes, BufferUse use) {
  constexpr int64_t kWidestLoad = 16;
  const int64_t padded = round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), kWidestLoad);
  std::shared_ptr<Buffer> buffer = device.allocate(padded, use);
  buffer->write(std::vector<std::byte>(padded));
  return buffer;
}

std::shared_ptr<Slot> SlotPool::take(Device& device) {
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (slot.use_count() == 1) return slot;
  }
  return slots_.emplace_back(std::make_shared<Slot>(Slot{allocate_port(device, bytes_, use_)}));
}

}  // namespace litefuse

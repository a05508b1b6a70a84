#pragma once

#include <memory>
#include <vector>

#include "device/device.h"
#include "litert/host/host_ops.h"
#include "litert/lower/segment.h"

namespace litefuse {

// A buffer that nobody writes while a Value holds it.
struct Slot {
  std::shared_ptr<Buffer> buffer;
};

// A tensor between two steps of a run: a constant, or computed and then on the device or else on the host.
// In a rehearsal, a computed one is nowhere.
struct Value {
  lowering::Operand operand;
  Bytes on_host;
  std::shared_ptr<Slot> on_device;

  // Waits for the device, if it is there.
  Bytes fetch() const;
  void prepare_fetch() const;
  // The same value, but no longer one that programs are compiled for.
  Value as_computed() const;
};

Value host_value(HostTensor tensor);
Bytes zero_bytes(size_t count);

// With zeros in the padding that a vector load may reach.
std::shared_ptr<Buffer> allocate_port(Device& device, size_t bytes, BufferUse use);

// The buffers for one tensor. A loop or a variable still holds the last value while the next is written, so two of
// them come to take turns, and nothing is ever copied.
class SlotPool {
 public:
  SlotPool(size_t bytes, BufferUse use) : bytes_(bytes), use_(use) {}

  std::shared_ptr<Slot> take(Device& device);

 private:
  size_t bytes_;
  BufferUse use_;
  std::vector<std::shared_ptr<Slot>> slots_;
};

}  // namespace litefuse

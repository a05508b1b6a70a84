#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "litert/host/host_ops.h"
#include "litert/lower/segment.h"
#include "runtime/open_device.h"

namespace litefuse {

// A device buffer as values share it. Recordings hold the buffer alone, so a slot's use count tells whether any value
// still needs its contents.
struct Slot {
  std::shared_ptr<Buffer> buffer;
  size_t bytes = 0;
};

std::shared_ptr<Slot> allocate_slot(const OpenDevice& device, size_t bytes, BufferUse use);

// A tensor between two steps of a run: a constant, or computed and then on the device or else on the host.
// In a dry run, a computed one has no contents.
struct Value {
  lowering::Operand operand;
  Bytes on_host;
  std::shared_ptr<Slot> on_device;

  // Both wait for the device, if the value is there.
  Bytes fetch() const;
  void fetch_into(std::span<std::byte> bytes) const;
  // Queues the download, so that several share one wait.
  void prefetch() const;
  // The same value, but no longer a constant that segments are specialized for.
  Value as_computed() const;
};

Value host_value(HostTensor tensor);
Bytes zero_bytes(size_t count);

// The buffers for one output of a segment. A loop or a variable still holds the last value while the next is written,
// so two buffers come to alternate, and nothing is copied.
class SlotPool {
 public:
  SlotPool(size_t bytes, BufferUse use) : bytes_(bytes), use_(use) {}

  // One that no value holds.
  std::shared_ptr<Slot> take(const OpenDevice& device);

 private:
  size_t bytes_;
  BufferUse use_;
  std::vector<std::shared_ptr<Slot>> slots_;
};

}  // namespace litefuse

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "device/device.h"

namespace litefuse {

// What a Device also implements if it can exchange memory with other CUDA libraries in the process.
// Streams are the driver's handles.
class Interop {
 public:
  virtual ~Interop() = default;

  // The GPU's number, as those libraries count.
  virtual int ordinal() const = 0;
  virtual uintptr_t stream() const = 0;
  virtual void* address(Buffer& buffer) const = 0;

  // Until `return_stream`, the device's work goes into that stream, and still takes effect in the order of the calls.
  virtual void borrow_stream(uintptr_t stream) = 0;
  virtual void return_stream() noexcept = 0;

  // Both only queue their copy.
  virtual void copy_in(Buffer& to, const void* from, size_t bytes) = 0;
  // The memory may outlive the device. It is used again only when all work that was queued before its release, by
  // anyone, has ended.
  virtual std::shared_ptr<void> copy_out(Buffer& from, size_t bytes) = 0;
};

}  // namespace litefuse

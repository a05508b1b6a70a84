#pragma once

#include <cstddef>
#include <memory>

#include "device/device.h"
#include "runtime/devices.h"
#include "runtime/settings.h"

namespace litefuse {

// One queue on a device, or the CPU reference. The sessions and buffers that are made on it share it, and one thread
// at a time may use any of them.
class OpenDevice {
 public:
  explicit OpenDevice(FoundDevice found);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  const FoundDevice& found() const { return found_; }
  Device* device() const { return device_.get(); }  // Null for the reference.
  // After a fork, and while the process exits, the driver must not be called, not even to free what was made on it.
  bool has_lost_driver() const;

  // For a tensor. It is all zeros, as is the padding behind it that a vector load may reach.
  std::shared_ptr<Buffer> allocate(size_t bytes, BufferUse use) const;
  void flush() const;
  void wait() const;

 private:
  FoundDevice found_;
  std::unique_ptr<Device> device_;
};

// What is computed: the reference has only f32, and f16 is f32_f16 on a device without fp16 arithmetic.
Precision precision_in_use(const Settings& settings, const Device* device);

}  // namespace litefuse

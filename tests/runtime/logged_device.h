#pragma once

#include <limits>

#include "runtime/devices.h"

namespace litefuse::test {

struct DeviceLog {
  int made = 0;                                    // Buffers, kernels and recordings.
  int fails_at = std::numeric_limits<int>::max();  // The one of those for which memory runs out.
};

class LoggedDevice final : public Device {
 public:
  LoggedDevice(std::unique_ptr<Device> device, DeviceLog& log)
      : Device(device->target()), device_(std::move(device)), log_(log) {}

  std::string compiler_identity() const override { return device_->compiler_identity(); }
  std::string compile(const KernelSource& source) const override { return device_->compile(source); }
  void wait() override { device_->wait(); }
  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override { return counted().allocate(bytes, use); }
  std::unique_ptr<Recording> record(std::span<const Launch> launches) override { return counted().record(launches); }
  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    return counted().load(source, binary);
  }

 private:
  Device& counted() {
    if (log_.made++ == log_.fails_at) fail("out of device memory");
    return *device_;
  }

  std::unique_ptr<Device> device_;
  DeviceLog& log_;
};

inline FoundDevice logged(FoundDevice found, DeviceLog& log) {
  found.open = [open = found.open, &log] { return std::make_unique<LoggedDevice>(open(), log); };
  return found;
}

}  // namespace litefuse::test

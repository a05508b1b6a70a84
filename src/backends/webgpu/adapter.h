#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/webgpu/calls.h"
#include "target/target.h"

namespace litefuse::webgpu {

// What to ask of an adapter beyond the minimum that every one has.
struct Extras {
  bool limits = true;
  bool f16 = true;
  bool subgroups = true;
};

// A GPU, or a driver for the CPU.
class Adapter {
 public:
  Adapter(WGPURequestAdapterOptions options, Owned<WGPUAdapter> adapter, const Extras& extras);

  const Target& target() const { return target_; }
  const std::string& driver() const { return driver_; }
  bool computes() const { return computes_; }
  // Opened on first use and then kept, as opening takes far longer than loading a model.
  const Context& context();

 private:
  WGPURequestAdapterOptions options_;
  Owned<WGPUAdapter> adapter_;  // An adapter gives only one device.
  WGPULimits limits_ = WGPU_LIMITS_INIT;
  std::vector<WGPUFeatureName> features_;
  Target target_;
  std::string driver_;
  bool computes_ = true;
  std::mutex opening_;
  Context* context_ = nullptr;  // Never destroyed, since the device's callbacks refer to it.
};

// The fastest first. Throws a RunError if there is none.
std::vector<std::shared_ptr<Adapter>> find_adapters(const Extras& extras);

}  // namespace litefuse::webgpu

#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "backends/opencl/driver.h"
#include "device/device.h"
#include "device/staging.h"

namespace litefuse::opencl {

// An OpenCL context of one device.
struct Context {
  ContextHandle handle = nullptr;
  DeviceHandle device = nullptr;
  std::string build_options;
  // Such a driver is given the source, and its own cache serves.
  bool recompiles_binaries = false;
  Target target;
  // Set when work fails, after which OpenCL promises nothing of a context. Later sessions get a new one.
  std::shared_ptr<std::atomic<bool>> is_lost;
};

class CommandQueue final : public Queue {
 public:
  CommandQueue(const Context& context, uint64_t properties);

  const Context& context() const { return context_; }
  QueueHandle handle() const { return queue_.get(); }

 private:
  void drain() override;

  const Context& context_;
  Owned<QueueHandle> queue_;
};

std::unique_ptr<Buffer> allocate_buffer(CommandQueue& queue, size_t bytes, bool staged);

std::string compile_program(const Context& context, const KernelSource& source);
std::unique_ptr<LoadedKernel> load_program(const Context& context, const KernelSource& source,
                                           const std::string& binary);

// Each launch gets a kernel object of its own, so that replaying sets no argument.
std::unique_ptr<Recording> record_launches(CommandQueue& queue, std::span<const Launch> launches, const Target& target);

}  // namespace litefuse::opencl

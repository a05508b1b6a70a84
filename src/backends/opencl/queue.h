#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "backends/opencl/driver.h"
#include "device/staging.h"
#include "target/target.h"

namespace litefuse::opencl {

// An OpenCL context of one device.
struct Context {
  cl_context handle = nullptr;
  cl_device_id device = nullptr;
  std::string build_options;
  // Set for a driver that compiles a binary again. It is given the source, and its own cache serves.
  bool recompiles_binaries = false;
  Target target;
  // Set when work fails, after which OpenCL promises nothing of a context. Later sessions get a new one.
  std::shared_ptr<std::atomic<bool>> is_lost;
};

class CommandQueue final : public Queue {
 public:
  CommandQueue(const Context& context, uint64_t properties);

  const Context& context() const { return context_; }
  cl_command_queue handle() const { return queue_.get(); }

 private:
  void drain() override;

  const Context& context_;
  Owned<cl_command_queue> queue_;
};

}  // namespace litefuse::opencl

#pragma once

#include <memory>
#include <span>
#include <string>

#include "backends/opencl/queue.h"
#include "device/device.h"

namespace litefuse::opencl {

std::unique_ptr<Buffer> allocate_buffer(CommandQueue& queue, size_t bytes, bool staged);

std::string compile_program(const Context& context, const KernelSource& source);
std::unique_ptr<LoadedKernel> load_program(const Context& context, const KernelSource& source,
                                           const std::string& binary);

// Each launch gets a kernel object of its own, so that replaying sets no argument.
std::unique_ptr<Recording> record_launches(CommandQueue& queue, std::span<const Launch> launches, const Target& target);

}  // namespace litefuse::opencl

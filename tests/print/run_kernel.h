#pragma once

#include <vector>

#include "device/device.h"
#include "ir/kernel.h"
#include "runtime/exec/kernel_loader.h"
#include "tensor/bytes.h"

namespace litefuse::test {

// Runs a kernel whose last parameter is its output, of `count` elements.
template <typename T>
std::vector<T> run_kernel(Device& device, const ir::Kernel& kernel, std::vector<Bytes> inputs, size_t count) {
  std::vector<T> output(count);
  inputs.push_back(Bytes::of(output));
  const auto loaded = load_kernels(device, {&kernel, 1});
  std::vector<std::unique_ptr<Buffer>> buffers;
  Launch launch{loaded[0].get(), kernel.workgroups};
  for (const Bytes& input : inputs) {
    const auto bytes = static_cast<int64_t>(input.size() + 15) / 16 * 16;
    buffers.push_back(device.allocate(bytes, BufferUse::kResident));
    buffers.back()->write(input.as<std::byte>());
    launch.bindings.push_back({buffers.back().get(), 0, bytes});
  }
  const auto recording = device.record({&launch, 1});
  recording->submit();
  buffers.back()->read(std::as_writable_bytes(std::span(output)));
  return output;
}

}  // namespace litefuse::test

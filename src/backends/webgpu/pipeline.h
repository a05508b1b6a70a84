#pragma once

#include "backends/webgpu/calls.h"
#include "device/device.h"

namespace litefuse::webgpu {

struct Pipeline final : LoadedKernel {
  Pipeline(const Context& context, const KernelSource& source);

  Owned<WGPUBindGroupLayout> bindings;
  Owned<WGPUComputePipeline> pipeline;
};

}  // namespace litefuse::webgpu

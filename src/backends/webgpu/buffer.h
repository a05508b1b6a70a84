#pragma once

#include <memory>

#include "backends/webgpu/queue.h"
#include "device/device.h"

namespace litefuse::webgpu {

std::unique_ptr<Buffer> allocate_buffer(Queue& queue, int64_t bytes, BufferUse use);
WGPUBuffer handle_of(Buffer& buffer);

}  // namespace litefuse::webgpu

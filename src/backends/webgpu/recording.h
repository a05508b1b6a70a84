#pragma once

#include <memory>
#include <span>

#include "backends/webgpu/queue.h"
#include "device/device.h"

namespace litefuse::webgpu {

std::unique_ptr<Recording> record_launches(Queue& queue, std::span<const Launch> launches, const Target& target);

}  // namespace litefuse::webgpu

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/vulkan/queue.h"
#include "device/device.h"

namespace litefuse::vulkan {

// The launches by level: each lies one level after the last that it waits for. Only levels need barriers between them.
std::vector<std::vector<size_t>> launch_levels(std::span<const Launch> launches);

std::unique_ptr<Recording> record_launches(CommandQueue& queue, std::span<const Launch> launches, const Target& target);

}  // namespace litefuse::vulkan

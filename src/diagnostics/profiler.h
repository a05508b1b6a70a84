#pragma once

#include <span>
#include <vector>

#include "device/device.h"

namespace litefuse {

// For each launch, the microseconds that it adds to a run of those before it. Kernels overlap, so this is the only
// time of a kernel that sums to the whole. One that runs beside a longer branch adds next to nothing.
std::vector<double> added_times(Device& device, std::span<const Launch> launches);

}  // namespace litefuse

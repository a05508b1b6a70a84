#pragma once

#include <string>
#include <vector>

#include "device/device.h"

namespace litefuse::webgpu {

// Throws a RunError if there is no library or no adapter.
std::vector<DeviceOffer> find_devices();
// `ignored` lists, with commas between them, any of "limits", "f16" and "subgroups". Without all three, a device has
// only what WebGPU promises everywhere.
std::vector<DeviceOffer> find_devices_ignoring(const std::string& ignored);

}  // namespace litefuse::webgpu

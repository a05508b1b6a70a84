#pragma once

#include <vector>

#include "device/device.h"

namespace litefuse::metal {

struct Runtime;

// The fastest first. Throws a RunError that says why, if there is none.
std::vector<DeviceOffer> find_devices();
// The same through a given runtime, which must outlive the devices. Tests pass a fake one.
std::vector<DeviceOffer> find_devices_in(const Runtime& runtime);

}  // namespace litefuse::metal

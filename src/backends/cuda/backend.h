#pragma once

#include <vector>

#include "device/device.h"

namespace litefuse::cuda {

struct Driver;

// Throws a RunError that says why there is no usable GPU.
std::vector<DeviceOffer> find_devices();
// The same through a given driver, which must outlive the devices. Tests pass a fake one.
std::vector<DeviceOffer> find_devices_of(const Driver& driver);

}  // namespace litefuse::cuda

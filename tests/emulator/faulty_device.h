#pragma once

#include <memory>
#include <span>

#include "device/device.h"
#include "emulator/faults.h"

namespace litefuse::emulator {

// One for each fault.
std::span<const Faults> known_faults();

// The emulator with those faults: as an A100, or under Metal if they concern images. Its target tells what a driver
// would report, which is its limits but not its arithmetic.
std::unique_ptr<Device> open_faulty(const Faults& faults);

// The target of that device, if it had no fault.
Target healthy_target(const Faults& faults);

}  // namespace litefuse::emulator

#pragma once

#include "compiler/compile.h"
#include "device/device.h"

namespace litefuse {

// What no kernel is expected to beat.
struct Peaks {
  double launch_us = 0;  // For one more kernel that waits for the last.
  double flops_per_us = 0;
  double bytes_per_us = 0;
  bool measured = false;  // Whether the last two are those of litefuse's own kernels, and not the hardware's.
};

// Times what a small table of devices does not tell.
Peaks find_peaks(Device& device, Precision precision);

}  // namespace litefuse

#pragma once

#include "compiler/compile.h"
#include "device/device.h"

namespace litefuse {

// The device's roofline: its launch latency, peak FLOP rate and memory bandwidth.
struct Peaks {
  double launch_us = 0;  // For one more kernel that waits for the last.
  double flops_per_us = 0;
  double bytes_per_us = 0;
  bool measured = false;  // Whether the last two are those of litefuse's own kernels, and not the hardware's.
};

// Measures the figures that a small table of known devices lacks.
Peaks find_peaks(Device& device, Precision precision);

}  // namespace litefuse

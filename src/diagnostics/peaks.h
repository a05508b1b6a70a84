#pragma once

#include "compiler/compile.h"
#include "device/device.h"
#include "litefuse/diagnostics.h"

namespace litefuse {

// Measures the figures that a small table of known devices lacks.
diagnostics::Peaks find_peaks(Device& device, Precision precision);

}  // namespace litefuse

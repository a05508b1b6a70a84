#pragma once

#include <memory>
#include <optional>
#include <string>

#include "device/device.h"
#include "emulator/faults.h"
#include "target/target.h"

// Runs the CUDA printer's unchanged text on the host. It proves indexing and logic, but neither the PTX inside the
// helpers nor any speed.
//
// Memory begins as NaN. Launches run in a random order that `Launch::after` allows, and asynchronous copies arrive
// as late as they may. A submission throws a RunError for an access that is misaligned, outside its binding or ahead
// of the wait for inputs, and for threads that diverge at a barrier or a warp operation.
namespace litefuse::emulator {

// Nothing, if this machine can run the emulator.
std::optional<std::string> why_unavailable();

std::unique_ptr<Device> open(const Target& target, MmaSums sums = MmaSums::kFloat);

}  // namespace litefuse::emulator

#pragma once

#include <string_view>

#include "target/target.h"

namespace litefuse {

// From any text that a driver gives about its vendor and its device.
Vendor recognize_vendor(std::string_view description);

// Turing GPUs without tensor cores, such as the GTX 16 series, accept MMA instructions but run them slowly.
bool lacks_tensor_cores(std::string_view nvidia_name);

// Sets the limits on a submission, by how slow a GPU of that kind may be.
void limit_submissions(Target& target, bool is_integrated);

}  // namespace litefuse

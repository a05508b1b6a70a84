#pragma once

#include <string_view>
#include <vector>

#include "target/target.h"

namespace litefuse {

// Well-known devices, so that their code can be generated and tested on any machine:
// "h100", "a100" and "t4" under CUDA, and "h100-opencl", "small-opencl", "adreno", "mali", "amd" and
// "intel" under OpenCL, "h100-vulkan", "navi21", "navi31", "adreno740" and "mali-g610" under Vulkan, "apple" under
// Metal, and "webgpu".
const std::vector<Target>& named_targets();

// Throws an InputError that lists the names, if this is none of them.
const Target& named_target(std::string_view name);

}  // namespace litefuse

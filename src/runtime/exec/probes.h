#pragma once

#include <string>
#include <vector>

#include "device/device.h"
#include "runtime/exec/kernel_cache.h"

namespace litefuse {

// The device's target, with what short kernels show of its arithmetic and its loops. They run once for each driver,
// and their results are kept in the process and in the cache.
Target probe(Device& device, const std::string& cache_folder = user_cache_folder());

// For people: each fault that the probes found, and what is done about it.
std::vector<std::string> describe_findings(const Target& target);

}  // namespace litefuse

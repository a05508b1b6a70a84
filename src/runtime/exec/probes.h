#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/device.h"
#include "runtime/exec/kernel_cache.h"

namespace litefuse {

// The device's target, with what short kernels show of its arithmetic and its loops. They run once for each driver,
// and their results are kept in the process and in the cache.
Target probe(Device& device, const std::string& cache_folder = user_cache_folder());

// The same in two steps, for a host that cannot wait, such as a browser. The target has no images.
struct ProbeLaunch {
  ir::Kernel kernel;  // Its parameters are the input, and an output that begins as zeros.
  Bytes input;
  size_t output_bytes = 0;
};
ProbeLaunch prepare_probe(const Target& target);
Target judge_probe(const Target& target, std::span<const std::byte> output);

// For people: each fault that the probes found, and what is done about it.
std::vector<std::string> describe_findings(const Target& target);

}  // namespace litefuse

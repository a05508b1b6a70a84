#pragma once

#include <cstdint>
#include <string>

#include "target/target.h"

namespace litefuse {

// What a WebGPU device tells of itself, natively or in a browser. The defaults are the limits that every one has.
struct WebGpuFacts {
  std::string name;
  std::string vendor;
  bool is_cpu = false;
  bool is_discrete = false;
  bool has_f16 = false;
  int min_subgroup_size = 0;  // Both are 0 without the feature.
  int max_subgroup_size = 0;
  int64_t max_workgroup_threads = 256;
  int64_t max_shared_bytes = 16384;
  int64_t max_buffers = 8;
  int64_t max_binding_bytes = int64_t{128} << 20;
};

Target describe_webgpu(const WebGpuFacts& facts);

}  // namespace litefuse

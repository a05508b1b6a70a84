#pragma once

#include <string>

#include "backends/opencl/driver.h"
#include "target/target.h"

namespace litefuse::opencl {

template <typename Value>
Value device_value(cl_device_id device, uint32_t which) {
  Value value{};
  check(driver().clGetDeviceInfo(device, which, sizeof(value), &value, nullptr), "query a device");
  return value;
}

inline std::string device_text(cl_device_id device, uint32_t which) {
  return query_text(driver().clGetDeviceInfo, device, which);
}

// What the driver reports, less what it is known to get wrong.
Target describe(cl_platform_id platform, cl_device_id device);

}  // namespace litefuse::opencl

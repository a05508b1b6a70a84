#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace litefuse::test {

struct TestDevice {
  std::string name;
  std::shared_ptr<Device> device;
  // What to compile for: the device's own target, or that of a GPU whose code it can also run.
  Target target;
  int sampling = 1;                        // A default run gives it one case in so many.
  std::function<void(ir::Kernel&)> adapt;  // If set, makes a kernel for `target` one that the device can run.
};

// Every device present, as in "cuda-0" and "opencl-0", and "emulated-h100", "emulated-t4", "emulated-a100" and
// "emulated-metal". Those of emulator/faults.h are named as in "emulated-faulty-no_int64". Some come again with other
// targets: a CPU driver as "opencl-0-as-small" and "opencl-0-as-h100", and GPUs as in "cuda-0-as-one-unit". For
// Vulkan's, see vulkan_devices.h. LITEFUSE_TEST_DEVICES, as in "cuda,emulated-h100", keeps those whose names begin with
// one of its words.
const std::vector<TestDevice>& test_devices();

}  // namespace litefuse::test

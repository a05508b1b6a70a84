#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "backends/metal/objc.h"
#include "device/device.h"

// Stands in for libobjc, Foundation and Metal under the real back end, and runs kernels on the emulator. It shares no
// selector and no constant with the back end.
//
// Memory begins as NaN. Work runs only once it is waited for, and the dispatches between two barriers in random order.
namespace litefuse::fake_metal {

// A call that Metal forbids, or would answer with a crash or a silently wrong result.
class Misuse : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

struct Gpu {
  std::string name = "Apple M1";
  std::vector<int64_t> families = {1007, 2002};
  bool low_power = false;
  bool unified_memory = true;
  uint64_t max_pipeline_threads = 1024;
  uint64_t execution_width = 32;
};

// Its MTLCopyAllDevices gives these GPUs, until the thread's next call.
const metal::Runtime& runtime_with(std::vector<Gpu> gpus);
std::vector<DeviceOffer> find_devices(std::vector<Gpu> gpus);

// How many objects the caller holds a reference to.
size_t live_objects();

}  // namespace litefuse::fake_metal

#include "ops/test_devices.h"

#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "emulator/emulator.h"
#include "emulator/faulty_device.h"
#include "fake_metal/fake_metal.h"
#include "ops/vulkan_devices.h"
#include "runtime/devices.h"
#include "runtime/exec/probes.h"
#include "target/named_targets.h"

#ifdef LITEFUSE_WITH_WEBGPU
#include "backends/webgpu/backend.h"
#endif

namespace litefuse::test {
namespace {

constexpr const char* kDevicesVariable = "LITEFUSE_TEST_DEVICES";

bool is_wanted(const std::string& name) {
  const auto wanted = environment(kDevicesVariable);
  if (!wanted) return true;
  std::istringstream words(*wanted);
  for (std::string word; std::getline(words, word, ',');) {
    if (name.starts_with(word)) return true;
  }
  return false;
}

bool can_stand_in(const Target& host, const Target& guest) {
  return host.is_cpu && host.language == guest.language && host.max_workgroup_threads >= guest.max_workgroup_threads &&
         host.max_shared_bytes >= guest.max_shared_bytes;
}

// With one compute unit, small cases get the large tiles and the several rounds of a large batch.
TestDevice as_one_unit(TestDevice device, int sampling = 2) {
  device.name += "-as-one-unit";
  device.target.name += ", one unit";
  device.target.compute_units = 1;
  device.sampling = sampling;
  return device;
}

#ifdef LITEFUSE_WITH_WEBGPU
// A GPU's code, on a device that enforces WebGPU's default limits.
void add_minimal_webgpu(int index, std::vector<TestDevice>& devices) {
  constexpr int kSampling = 30;
  if (devices.back().target.is_cpu) devices.back().sampling = kSampling;
  const std::string name = devices.back().name + "-as-minimal";
  if (!is_wanted(name)) return;
  const std::shared_ptr<Device> device = webgpu::find_devices_ignoring("limits,f16,subgroups").at(index).open();
  Target target = device->target();
  target.is_cpu = false;
  target.compute_units = 16;
  device->set_target(target);
  device->set_target(probe(*device));
  devices.push_back({name, device, device->target(), devices.back().sampling});
}
#endif

// The instructions of NVIDIA's older GPUs, which its newer ones have too.
TestDevice without_wgmma(TestDevice device) {
  device.name += "-without-wgmma";
  device.target.wgmma = device.target.bulk_copies = false;
  device.sampling = 4;
  return device;
}

TestDevice without_tensor_cores(TestDevice device) {
  device.name += "-without-tensor-cores";
  device.target.matrix.reset();
  device.target.wgmma = false;
  device.sampling = 8;
  return device;
}

void add_found(const FoundDevice& found, std::vector<TestDevice>& devices) {
  constexpr int kSlowCompiler = 9;
  const std::shared_ptr<Device> device = found.open();
  const std::string name = fmt::format("{}-{}", found.backend, found.index);
  devices.push_back({name, device, device->target(), found.is_gpu ? 1 : kSlowCompiler});
  if (found.backend == "vulkan") return add_vulkan_variants(devices);
#ifdef LITEFUSE_WITH_WEBGPU
  if (found.backend == "webgpu") return add_minimal_webgpu(found.index, devices);
#endif
  const TestDevice own = devices.back();
  if (found.is_gpu) devices.push_back(as_one_unit(own));
  if (own.target.wgmma) devices.insert(devices.end(), {without_wgmma(own), without_tensor_cores(own)});
  for (const char* guest : {"small", "h100"}) {
    Target target = named_target(fmt::format("{}-opencl", guest));
    target.conditional_barriers = device->target().conditional_barriers;
    if (!can_stand_in(device->target(), target)) continue;
    devices.push_back({fmt::format("{}-as-{}", name, guest), device, target, kSlowCompiler});
  }
}

TestDevice emulated(const char* name, int sampling) {
  const Target& target = named_target(name);
  return {fmt::format("emulated-{}", name), emulator::open(target), target, sampling};
}

void add_faulty(std::vector<TestDevice>& devices) {
  constexpr int kSampling = 24;
  for (const emulator::Faults& faults : emulator::known_faults()) {
    const std::string name = fmt::format("emulated-faulty-{}", faults.name);
    // Op cases are not planned again.
    if (!is_wanted(name) || faults.max_threads > 0) continue;
    const std::shared_ptr<Device> device = emulator::open_faulty(faults);
    device->set_target(probe(*device));
    devices.push_back({name, device, device->target(), kSampling});
  }
}

std::vector<TestDevice> open_devices() {
  std::vector<TestDevice> devices;
  for (const FoundDevice& found : all_devices()) {
    if (found.open) add_found(found, devices);
  }
  if (!emulator::why_unavailable()) {
    const TestDevice h100 = emulated("h100", 1);
    devices.insert(devices.end(), {h100, as_one_unit(h100), emulated("t4", 2), emulated("a100", 4),
                                   without_tensor_cores(emulated("a100", 1))});
    const std::shared_ptr<Device> metal = fake_metal::find_devices({fake_metal::Gpu{}}).at(0).open();
    const TestDevice apple = {"emulated-metal", metal, metal->target(), 10};
    devices.insert(devices.end(), {apple, as_one_unit(apple, 25)});
    add_faulty(devices);
  }
  std::erase_if(devices, [](const TestDevice& device) { return !is_wanted(device.name); });
  if (devices.empty() && environment(kDevicesVariable)) reject("{} matches no device", kDevicesVariable);
  return devices;
}

}  // namespace

const std::vector<TestDevice>& test_devices() {
  // Never destroyed: drivers may have shut down by the time that static objects are.
  static const auto* const devices = new std::vector<TestDevice>(open_devices());
  return *devices;
}

}  // namespace litefuse::test

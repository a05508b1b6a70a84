#include "runtime/devices.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cstdio>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "runtime/exec/probes.h"

#ifdef LITEFUSE_WITH_CUDA
#include "backends/cuda/backend.h"
#endif
#ifdef LITEFUSE_WITH_METAL
#include "backends/metal/backend.h"
#endif
#ifdef LITEFUSE_WITH_OPENCL
#include "backends/opencl/backend.h"
#endif
#ifdef LITEFUSE_WITH_VULKAN
#include "backends/vulkan/backend.h"
#endif
#ifdef LITEFUSE_WITH_WEBGPU
#include "backends/webgpu/backend.h"
#endif

namespace litefuse {
namespace {

std::vector<DeviceOffer> find_reference() { return {{"CPU reference", false, nullptr}}; }

struct Backend {
  std::string_view name;
  std::vector<DeviceOffer> (*find_devices)();
};

// Those of this build, in the order of preference.
constexpr auto kBackends = std::to_array<Backend>({
#ifdef LITEFUSE_WITH_CUDA
    {"cuda", cuda::find_devices},
#endif
#ifdef LITEFUSE_WITH_METAL
    {"metal", metal::find_devices},
#endif
#ifdef LITEFUSE_WITH_VULKAN
    {"vulkan", vulkan::find_devices},
#endif
#ifdef LITEFUSE_WITH_OPENCL
    {"opencl", opencl::find_devices},
#endif
#ifdef LITEFUSE_WITH_WEBGPU
    {"webgpu", webgpu::find_devices},
#endif
    {kReferenceBackend, find_reference},
});

constexpr auto kNames = [] {
  std::array<std::string_view, kBackends.size()> names;
  std::ranges::transform(kBackends, names.begin(), &Backend::name);
  return names;
}();

std::function<std::unique_ptr<Device>()> with_probes(const std::function<std::unique_ptr<Device>()>& open) {
  if (!open) return nullptr;
  return [open] {
    std::unique_ptr<Device> device = open();
    device->set_target(probe(*device));
    return device;
  };
}

size_t position_of(std::string_view backend) {
  std::string known;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == backend) return i;
    known += fmt::format("{}{}", i == 0 ? "" : ", ", kNames[i]);
  }
  reject("there is no back end \"{}\"; the back ends are {}", backend, known);
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// A longer number, such as 4090, is part of a name.
bool is_index(const std::string& device) {
  return !device.empty() && device.size() <= 2 && device.find_first_not_of("0123456789") == std::string::npos;
}

bool matches(const FoundDevice& found, const std::string& device) {
  if (is_index(device)) return found.index == std::stoi(device);
  return lower_case(found.name).find(lower_case(device)) != std::string::npos;
}

FoundDevice best_match(std::span<const std::string_view> backends, const std::string& device,
                       const std::function<const BackendSurvey&(std::string_view)>& survey) {
  const FoundDevice* first_cpu = nullptr;
  std::string seen;
  for (const std::string_view backend : backends) {
    for (const FoundDevice& found : survey(backend).devices) {
      seen += fmt::format("\n  {} {}: {}", found.backend, found.index, found.name);
      if (!matches(found, device)) continue;
      if (found.is_gpu) return found;
      // OpenCL's drivers for the CPU are faster than Vulkan's.
      if (first_cpu == nullptr || (first_cpu->backend == "vulkan" && backend == "opencl")) first_cpu = &found;
    }
  }
  if (first_cpu == nullptr) reject("no device matches \"{}\" among:{}", device, seen);
  return *first_cpu;
}

// A broken driver would otherwise show only as a program that is far slower than it was with LiteRT.
void say_once_if_no_gpu(const FoundDevice& chosen,
                        const std::function<const BackendSurvey&(std::string_view)>& survey) {
  if (chosen.is_gpu) return;
  std::string reasons;
  for (const std::string_view backend : kNames) {
    if (backend == kReferenceBackend) continue;
    const BackendSurvey& found = survey(backend);
    if (std::ranges::any_of(found.devices, &FoundDevice::is_gpu)) return;
    reasons += fmt::format("  {}: {}\n", backend, found.devices.empty() ? found.problem : "its devices are all CPUs");
  }
  static std::atomic_flag said;
  if (said.test_and_set()) return;
  const std::string notice = fmt::format(
      "litefuse: no GPU was found, so models run on {} ({}), which is far slower than LiteRT's own CPU kernels. "
      "Name a back end, as in LITEFUSE_BACKEND={}, to go without this notice.\n{}",
      chosen.name, chosen.backend, chosen.backend, reasons);
  static_cast<void>(std::fputs(printable(notice).c_str(), stderr));
}

}  // namespace

void FoundDevice::check_process() const {
  if (!is_forked()) return;
  fail(
      "the {} driver was loaded before this process was forked, and does not work in the child; start workers with "
      "\"spawn\" or \"forkserver\", or use litefuse only after the fork",
      backend);
}

std::span<const std::string_view> backend_names() { return kNames; }

const BackendSurvey& survey_backend(std::string_view backend) {
  static std::array<std::once_flag, kNames.size()> surveyed;
  // Never destroyed, since static objects may still use a device.
  static auto& surveys = *new std::array<BackendSurvey, kNames.size()>;
  const size_t position = position_of(backend);
  BackendSurvey& survey = surveys[position];
  std::call_once(surveyed[position], [&] {
    try {
      for (const DeviceOffer& offer : kBackends[position].find_devices()) {
        const auto index = static_cast<int>(survey.devices.size());
        survey.devices.push_back({std::string(backend), index, offer.name, offer.is_gpu, with_probes(offer.open)});
      }
    } catch (const RunError& error) {
      survey.problem = error.what();
    }
    watch_for_exit();
  });
  return survey;
}

std::vector<FoundDevice> all_devices() {
  std::vector<FoundDevice> devices;
  for (const std::string_view backend : kNames) {
    const std::vector<FoundDevice>& found = survey_backend(backend).devices;
    devices.insert(devices.end(), found.begin(), found.end());
  }
  return devices;
}

FoundDevice choose_device(const std::string& backend, const std::string& device,
                          const std::function<const BackendSurvey&(std::string_view)>& survey) {
  if (backend.empty()) {
    const FoundDevice best = best_match(kNames, is_index(device) ? "" : device, survey);
    FoundDevice chosen = is_index(device) ? choose_device(best.backend, device, survey) : best;
    say_once_if_no_gpu(chosen, survey);
    return chosen;
  }
  const size_t position = position_of(backend);
  if (const BackendSurvey& found = survey(kNames[position]); found.devices.empty()) {
    fail("the {} back end is not available: {}", backend, found.problem);
  }
  return best_match(backend_names().subspan(position, 1), device, survey);
}

}  // namespace litefuse

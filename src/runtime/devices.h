#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"
#include "device/device.h"

// The registry of back ends, and the only place that names them.
namespace litefuse {

constexpr std::string_view kReferenceBackend = "cpu";

struct FoundDevice {
  std::string backend;
  int index = 0;  // Within the back end.
  std::string name;
  bool is_gpu = false;
  std::function<std::unique_ptr<Device>()> open;  // Empty for the reference.
  uint64_t generation = process_generation();     // Of the process that loaded its driver.

  bool is_forked() const { return open && generation != process_generation(); }
  // Throws a RunError in the child of a fork.
  void check_process() const;
};

struct BackendSurvey {
  std::vector<FoundDevice> devices;
  std::string problem;  // Why there are none.
};

// The most preferred first.
std::span<const std::string_view> backend_names();

// Loads that back end's driver the first time that it is asked for.
const BackendSurvey& survey_backend(std::string_view backend);

// Of all back ends, the reference included.
std::vector<FoundDevice> all_devices();

// `device` is an index or part of a name, and either may be empty. Among those that match, a GPU is preferred to a CPU
// driver, and that to the reference. An index without a back end counts within the default device's back end.
// If no back end is named and there is no GPU, the first such call in a process says so on standard error.
FoundDevice choose_device(const std::string& backend, const std::string& device,
                          const std::function<const BackendSurvey&(std::string_view)>& survey = survey_backend);

}  // namespace litefuse

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>

#include "commands.h"

namespace litefuse::cli {
namespace {

std::string describe_abilities(const diagnostics::DeviceDetails& device) {
  if (!device.problem.empty()) return device.problem;
  if (device.storages.empty()) return "precisions f32";
  std::vector<std::string> findings = device.probe_findings;
  if (findings.empty()) findings.emplace_back("all passed");
  return fmt::format("storages {}; precisions f32, f32_f16, {}\n{:18}probes: {}", device.storages,
                     device.has_fp16_arithmetic ? "f16" : "f16 (stores fp16, computes in fp32)", "",
                     fmt::join(findings, fmt::format("\n{:26}", "")));
}

void list_devices(const Request& request, const DeviceInfo& chosen) {
  for (const diagnostics::BackendDetails& backend : diagnostics::survey(request.options.backend)) {
    if (backend.devices.empty()) fmt::print("  {:<7} not available: {}\n", backend.name, backend.problem);
    for (const diagnostics::DeviceDetails& device : backend.devices) {
      const DeviceInfo& info = device.info;
      const bool is_chosen = chosen.backend == info.backend && chosen.index == info.index;
      fmt::print("{} {:<7} {}  {}  {}\n", is_chosen ? '*' : ' ', info.backend, info.index, info.is_gpu ? "GPU" : "CPU",
                 info.name);
      fmt::print("{:18}{}\n", "", describe_abilities(device));
    }
  }
}

}  // namespace

void devices(const Request& request) {
  DeviceInfo chosen;
  try {
    chosen = find_device(request.options);
  } catch (const std::exception&) {
    // The list is the way out of a bad default in the environment, so it comes before any complaint about that.
    list_devices(request, {});
    throw;
  }
  list_devices(request, chosen);
}

}  // namespace litefuse::cli

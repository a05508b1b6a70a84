#include <fmt/format.h>

#include "commands.h"
#include "runtime/exec/probes.h"

namespace litefuse::cli {
namespace {

std::string describe_abilities(const FoundDevice& found) {
  if (!found.open) return "precisions f32";
  try {
    const Target target = found.open()->target();
    std::vector<std::string> findings = describe_findings(target);
    if (findings.empty()) findings.emplace_back("all passed");
    return fmt::format("storages {}; precisions f32, f32_f16, {}\n{:18}probes: {}", list_storages(target),
                       target.half_arithmetic ? "f16" : "f16 (stores half, computes in float)", "",
                       fmt::join(findings, fmt::format("\n{:26}", "")));
  } catch (const RunError& error) {
    return error.what();
  }
}

}  // namespace

std::string describe_device(const Engine& engine) {
  const FoundDevice& device = engine.device();
  const bool lacks_half = engine.target() != nullptr && engine.precision() != engine.settings().compile.precision;
  return fmt::format("{} ({} {}, {}{})", device.name, device.backend, device.index, name(engine.precision()),
                     lacks_half ? ", as it has no half arithmetic" : "");
}

void devices(const Request& request) {
  const Settings settings = resolve(request.options);
  // The list is the way out of a bad default in the environment, so it comes before any complaint about that.
  const auto list = [&](const FoundDevice* chosen) {
    for (const std::string_view backend : backend_names()) {
      if (!request.options.backend.empty() && backend != request.options.backend) continue;
      const BackendSurvey& survey = survey_backend(backend);
      if (survey.devices.empty()) fmt::print("  {:<7} not available: {}\n", backend, survey.problem);
      for (const FoundDevice& device : survey.devices) {
        const bool is_chosen = chosen != nullptr && chosen->backend == backend && chosen->index == device.index;
        fmt::print("{} {:<7} {}  {}  {}\n", is_chosen ? '*' : ' ', backend, device.index, device.is_gpu ? "GPU" : "CPU",
                   device.name);
        fmt::print("{:18}{}\n", "", describe_abilities(device));
      }
    }
  };
  FoundDevice chosen;
  try {
    chosen = choose_device(settings.backend, settings.device);
  } catch (const std::exception&) {
    list(nullptr);
    throw;
  }
  list(&chosen);
}

}  // namespace litefuse::cli

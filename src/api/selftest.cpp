#include "selftest/selftest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "litefuse/diagnostics.h"
#include "runtime/exec/probes.h"
#include "runtime/settings.h"

namespace litefuse::diagnostics {
namespace {

FoundDevice device_to_test(const Settings& settings) {
  FoundDevice found = choose_device(settings.backend, settings.device);
  if (!found.open) reject("the {} back end is the reference, so there is nothing to compare it with", found.backend);
  found.check_process();
  return found;
}

std::string list_features(const Target& target) {
  std::vector<std::string> features;
  if (target.subgroup_size > 0) features.push_back(fmt::format("subgroups of {}", target.subgroup_size));
  if (const auto& mma = target.matrix) features.push_back(fmt::format("MMA {}x{}x{}", mma->m, mma->n, mma->k));
  if (target.half_arithmetic) features.emplace_back("fp16 arithmetic");
  if (target.int64) features.emplace_back("int64");
  features.push_back("storages " + list_storages(target));
  return fmt::format("{}", fmt::join(features, "; "));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> describe_system(const Options& options) {
  const FoundDevice found = device_to_test(resolve(options));
  const std::unique_ptr<Device> device = found.open();
  const Target& target = device->target();
  std::vector<std::string> findings = describe_findings(target);
  if (findings.empty()) findings.emplace_back("all passed");
  return {
      {"System", printable(os::system_version())},
      {"Device", fmt::format("{} ({} {}, a {})", printable(found.name), found.backend, found.index,
                             found.is_gpu ? "GPU" : "driver for the CPU")},
      {"Driver", printable(device->driver_identity())},
      {"Limits",
       fmt::format("{} compute units; {} threads, {} bytes of shared memory and {} buffers to a workgroup",
                   target.compute_units, target.max_workgroup_threads, target.max_shared_bytes, target.max_buffers)},
      {"Features", list_features(target)},
      {"Probes", fmt::format("{}", fmt::join(findings, "; "))},
  };
}

SelftestResult selftest(const Options& options, const SelftestOptions& selection) {
  const Settings settings = resolve(options);
  const bool names_precision = !options.precision.empty() || environment("LITEFUSE_PRECISION");
  return test::run_selftest(device_to_test(settings),
                            names_precision ? std::optional(settings.compile.precision) : std::nullopt,
                            settings.compile.storage, selection);
}

}  // namespace litefuse::diagnostics

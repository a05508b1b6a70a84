#include "litefuse/diagnostics.h"

#include <array>

#include "api/access.h"
#include "diagnostics/checker.h"
#include "diagnostics/inspection.h"
#include "diagnostics/labels.h"
#include "diagnostics/profile.h"
#include "diagnostics/tune.h"
#include "runtime/exec/probes.h"

namespace litefuse::diagnostics {
namespace {

// In the order of Precision. Kernels add in another order than the reference, and deep models amplify that.
constexpr std::array<double, 3> kTolerances = {1e-3, 5e-2, 1e-1};

DeviceDetails open_and_describe(const FoundDevice& found) {
  DeviceDetails details{describe(found)};
  if (!found.open) return details;
  try {
    const Target target = found.open()->target();
    details.storages = list_storages(target);
    details.has_fp16_arithmetic = target.half_arithmetic;
    details.probe_findings = describe_findings(target);
  } catch (const RunError& error) {
    details.problem = error.what();
  }
  return details;
}

std::vector<Bytes> views_of(const Session& session, const Inputs& inputs) {
  const size_t count = ApiAccess::engine(session).inputs().size();
  if (inputs.size() != count) reject("the model has {} inputs, but {} were given", count, inputs.size());
  std::vector<Bytes> views;
  views.reserve(inputs.size());
  for (const std::vector<std::byte>& input : inputs) views.emplace_back(nullptr, input);
  return views;
}

}  // namespace

std::vector<BackendDetails> survey(const std::string& backend) {
  std::vector<BackendDetails> backends;
  for (const std::string_view name : backend_names()) {
    if (!backend.empty() && name != backend) continue;
    const BackendSurvey& found = survey_backend(name);
    backends.push_back({std::string(name), found.problem});
    for (const FoundDevice& device : found.devices) backends.back().devices.push_back(open_and_describe(device));
  }
  return backends;
}

std::string describe_device(const Session& session) { return device_label(ApiAccess::engine(session)); }

Inputs random_inputs(const Session& session) {
  Inputs inputs;
  for (Sample& sample : random_samples(ApiAccess::engine(session).inputs())) inputs.push_back(std::move(sample.bytes));
  return inputs;
}

Inspection inspect(const Session& session, const InspectOptions& options) {
  const Engine& engine = ApiAccess::engine(session);
  std::vector<IoTensor> outputs;
  Inspection inspection = inspect_steps(engine, options, outputs);
  inspection.outputs = describe(engine, outputs);
  return inspection;
}

LoadedDetails describe_loaded(const Session& session) {
  const Engine& engine = ApiAccess::engine(session);
  return describe(engine.plan().footprint(), engine.plan().description(),
                  engine.target() != nullptr ? engine.settings().tune : Tune::kNone);
}

void run_on_device(Session& session) { ApiAccess::engine(session).run(RunMode::kTime); }

Profile profile(Session& session, const Inputs& inputs) {
  return profile_run(ApiAccess::engine(session), views_of(session, inputs));
}

CheckResult check(const Session& session, const Inputs& inputs, std::optional<double> tolerance) {
  const Engine& engine = ApiAccess::engine(session);
  const double allowed = tolerance.value_or(kTolerances.at(static_cast<size_t>(engine.precision())));
  const CheckReport report = check_run(engine, views_of(session, inputs), allowed);
  return {allowed, report.compared, report.identical, report.worst_error,
          report.finding ? describe(*report.finding) : ""};
}

std::vector<TunedGraph> tune(const Session& session, const TuneOptions& options) {
  return tune_graphs(ApiAccess::engine(session), options);
}

}  // namespace litefuse::diagnostics

#include "base/text.h"
#include "commands.h"
#include "diagnostics/checker.h"
#include "steps.h"

namespace litefuse::cli {
namespace {

// In the order of Precision. Kernels add in another order than the reference, and deep models amplify that.
constexpr std::array<double, 3> kTolerances = {1e-3, 5e-2, 1e-1};

std::string describe(const Finding& finding) {
  const Tensor& tensor = finding.tensor;
  std::string text = tensor.file_index >= 0 ? fmt::format("tensor {} (\"{}\")", tensor.file_index, tensor.name)
                     : tensor.name.empty()  ? "a result"
                                            : fmt::format("tensor \"{}\"", tensor.name);
  text += fmt::format(" of {} (op {}{}) {}", finding.op.name, finding.op.index, in_subgraph(finding.subgraph),
                      finding.problem);
  if (finding.kernel.size() < 2) return text;
  text += "\nIts kernel computes";
  for (const Origin& op : finding.kernel) text += ' ' + label(op);
  return text;
}

}  // namespace

void check(const Request& request) {
  Engine engine(load_model_file(request.model), resolve(request.options));
  const std::vector<Bytes> inputs =
      bytes_of(request.inputs.empty() ? random_samples(engine.inputs()) : read_inputs(request, engine).samples);
  fmt::print("Device    {}\n", describe_device(engine));
  const double tolerance = request.tolerance.value_or(kTolerances.at(static_cast<size_t>(engine.precision())));
  const CheckReport report = check_run(engine, inputs, tolerance);
  if (report.finding) fail("{}", describe(*report.finding));
  if (engine.target() == nullptr) {
    fmt::print("All tensors are finite. The cpu back end is the reference, so nothing was compared.\n");
    return;
  }
  fmt::print("Compared  {} tensors with the CPU reference, of which {} are identical\n", report.compared,
             report.identical);
  fmt::print("Error     {:.3g} at most, within {:.3g}; all are finite\n", report.worst_error, tolerance);
}

}  // namespace litefuse::cli

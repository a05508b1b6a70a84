#include "base/error.h"
#include "commands.h"

namespace litefuse::cli {

void check(const Request& request) {
  Session session = open_session(request);
  const diagnostics::Inputs inputs = given_or_random_inputs(request, session);
  fmt::print("Device    {}\n", diagnostics::describe_device(session));
  const diagnostics::CheckResult report = diagnostics::check(session, inputs, request.tolerance);
  if (!report.problem.empty()) fail("{}", report.problem);
  if (session.device().backend == "cpu") {
    fmt::print("All tensors are finite. The cpu back end is the reference, so nothing was compared.\n");
    return;
  }
  fmt::print("Compared  {} tensors with the CPU reference, of which {} are identical\n", report.compared,
             report.identical);
  fmt::print("Error     {:.3g} at most, within {:.3g}; all are finite\n", report.worst_error, report.tolerance);
}

}  // namespace litefuse::cli

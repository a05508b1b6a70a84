#include "base/error.h"
#include "commands.h"

namespace litefuse::cli {

void tune(const Request& request) {
  if (request.options.tune == "none") reject("`litefuse tune` takes --tune fast or --tune full");
  protect(request.model, request.export_to);
  const Session session = open_session(request);
  // The file may be going to the standard output.
  fmt::print(stderr, "Device   {}\n", diagnostics::describe_device(session));
  for (const diagnostics::TunedGraph& graph : diagnostics::tune(session, {request.import_from, request.export_to})) {
    fmt::print(stderr, "Tuning   {}\n", graph.tuning);
    fmt::print(stderr, "Kernels  {}, which --tune {} now takes\n", graph.kernels, graph.level);
  }
}

}  // namespace litefuse::cli

#pragma once

#include <vector>

#include "litefuse/diagnostics.h"
#include "runtime/engine.h"

namespace litefuse {

// Compiles every step that a run may take, and loads nothing. It leaves the inspection's outputs to the caller, and
// gives them in `outputs`.
diagnostics::Inspection inspect_steps(const Engine& engine, const diagnostics::InspectOptions& options,
                                      std::vector<IoTensor>& outputs);

}  // namespace litefuse

#pragma once

#include "compiler/options.h"
#include "compiler/program.h"
#include "graph/graph.h"
#include "target/target.h"

namespace litefuse {

// Runs the passes, fuses, generates kernels and plans memory. It is pure, and touches no device.
Program compile(Graph graph, const Target& target, const CompileOptions& options);

}  // namespace litefuse

#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/engine.h"

namespace litefuse {

// The first tensor of a run that is wrong.
struct Finding {
  int subgraph = 0;
  Tensor tensor;  // Without a file index if it lies within an op.
  Origin op;
  std::vector<Origin> kernel;  // All the ops that are fused with that one.
  std::string problem;
};

// For people.
std::string describe(const Finding& finding);

struct CheckReport {
  size_t compared = 0;
  size_t identical = 0;
  double worst_error = 0;
  std::optional<Finding> finding;
};

// Runs the engine's kernels on its device one by one, and compares each tensor that they store with the reference.
// Where the host takes steps, each segment starts from the values that the device gave it.
// A tensor differs if its relative L2 error is above `tolerance`. Throws a RunError if the model itself fails.
CheckReport check_run(const Engine& engine, std::span<const Bytes> inputs, double tolerance);

}  // namespace litefuse

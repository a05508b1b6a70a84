#pragma once

#include <string>
#include <vector>

#include "compiler/program.h"
#include "device/device.h"
#include "tuning/samples.h"

namespace litefuse {

// The speed and the error of a tuned program, relative to the untuned one.
struct Validation {
  double untuned_us = 0;
  double tuned_us = 0;
  double error = 0;     // Of the output that differs most.
  std::string problem;  // Why the tuned one may not be used.
  double margin = 1;    // The tuned one wins unless it takes this many times as long.

  bool tuned_wins() const { return problem.empty() && tuned_us < margin * untuned_us; }
};

// Runs both as whole programs on these inputs. `outputs` gives only types and sizes.
Validation validate_tuning(Device& device, const Program& untuned, const Program& tuned,
                           const std::vector<Sample>& inputs, std::vector<Sample> outputs, double tolerance);

}  // namespace litefuse

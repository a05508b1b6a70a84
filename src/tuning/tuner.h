#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/compilation.h"
#include "device/device.h"
#include "tuning/trials.h"

namespace litefuse {

// Microseconds by schedule, for each fusion group's signature. They hold for one device.
using Measurements = std::map<std::string, std::map<compiler::Schedule, double>>;

struct TunerOptions {
  int passes = 1;  // Of the search. The first compares fusions, and the others refine the best of them.
  double seconds = 1e9;
  // Called after each batch of trials, with the share of the work that is done. It may throw, to stop.
  std::function<void(std::span<const Trial> trials, double progress)> report;
};

// Times the candidates that the cost model ranks best, and chooses by what it measured. It adds to `measurements` as it
// goes and repeats none of them, so a stopped search can resume.
compiler::Choices tune(const compiler::Compilation& compilation, Device& device, Measurements& measurements,
                       const TunerOptions& options);

}  // namespace litefuse

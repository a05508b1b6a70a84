#pragma once

#include <string>
#include <vector>

#include "litefuse/diagnostics.h"
#include "runtime/engine.h"

namespace litefuse {

// What tuning did, in a line.
std::string describe_tuning(const TuningReport& report);

diagnostics::LoadedDetails describe(const Footprint& footprint, std::string replay, Tune level);

// Tunes or imports each graph whose shapes are known, and stores the results.
std::vector<diagnostics::TunedGraph> tune_graphs(const Engine& engine, const diagnostics::TuneOptions& options);

}  // namespace litefuse

#pragma once

#include <limits>
#include <optional>
#include <string>

#include "compiler/compilation.h"
#include "runtime/exec/kernel_cache.h"
#include "runtime/settings.h"
#include "tuning/tuner.h"

namespace litefuse {

// A hash of the compiler's sources, which the build generates.
const char* compiler_fingerprint();

// A readable name, which is the same on all machines with that GPU.
std::string device_name(const Target& target);

constexpr double kUnlimitedSeconds = std::numeric_limits<double>::max();

// The schedules that a level of tuning chose.
struct TuningResult {
  compiler::Choices choices;
  double seconds = kUnlimitedSeconds;  // The time budget, if it cut the search short.
};

// The cached tuning results and measurements of one graph, for one target, set of options and build of the compiler.
class TuningStore {
 public:
  TuningStore(const compiler::Compilation& compilation, const CompileOptions& options, std::string folder);

  std::optional<TuningResult> find(Tune level) const;
  void store(Tune level, const TuningResult& result) const;

  Measurements find_measurements() const;
  // Keeps those that another process has stored meanwhile.
  void store_measurements(Measurements measurements) const;

 private:
  KernelCache cache_;
  std::string key_;
};

}  // namespace litefuse

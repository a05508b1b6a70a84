#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/schedule.h"
#include "graph/graph.h"
#include "runtime/settings.h"

// What `litefuse tune --export` writes. Every later version must open it, so it names each kernel by the model's own
// ops, which stay when the compiler's passes change. docs/tuning.md describes the format.
namespace litefuse {

constexpr int kTuningFormat = 3;

struct ExportedKernel {
  std::vector<Origin> ops;                     // Ascending. Format 2 has none,
  Shape result;                                // nor this.
  size_t cuts = 0;                             // How many pieces of the compiler's sequence it spans.
  std::optional<compiler::Schedule> schedule;  // Empty for one that this version does not know.
};

struct TuningFile {
  int format = kTuningFormat;
  std::string device;
  Tune level = Tune::kFast;
  // Format 2 has only a hash of these three, which no other version can compute.
  std::string options;    // The precision, the storage and a forced variant.
  std::string interface;  // The types and shapes of the inputs and outputs.
  std::string graph;      // A hash of the graph as `compiler` saw it.
  std::string compiler;
  std::vector<ExportedKernel> kernels;
};

std::string to_json(const TuningFile& file);
// Throws an InputError. Earlier formats are in migration.h.
TuningFile from_json(const std::string& text);

}  // namespace litefuse

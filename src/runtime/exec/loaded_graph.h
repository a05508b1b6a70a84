#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "graph/graph.h"
#include "runtime/exec/executable.h"
#include "runtime/open_device.h"
#include "runtime/settings.h"
#include "tuning/chooser.h"

namespace litefuse {

// What loaded graphs take of a device. The reference has no kernels and no arena.
struct Footprint {
  size_t kernels = 0;  // Launches in a run, counting one iteration of each loop.
  int64_t arena_bytes = 0;
  int64_t device_bytes = 0;
  TuningReport tuning;

  Footprint& operator+=(const Footprint& other);
};

// A graph that is compiled for a device and loaded on it, or kept for the CPU reference. It owns no inputs or outputs.
class LoadedGraph {
 public:
  // Chooses the kernels by rules or by tuning, as the settings ask. The device must outlive it.
  LoadedGraph(const Graph& graph, const OpenDevice& device, const Settings& settings);

  const Footprint& footprint() const { return footprint_; }
  // For these buffers as its inputs and then its outputs. They and this object must outlive the recording.
  std::unique_ptr<Recording> record(std::span<const std::shared_ptr<Buffer>> buffers);

 private:
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<const Graph> for_reference_;
  Footprint footprint_;
};

}  // namespace litefuse

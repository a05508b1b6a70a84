#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "runtime/control_flow/value.h"
#include "runtime/exec/loaded_graph.h"

namespace litefuse {

// A segment's graph on the device, with the buffers of its outputs and its recordings. The segments for all shapes of
// a range share one.
class SegmentProgram {
 public:
  struct Binding {
    Recording* recording = nullptr;  // It lasts until the next `bind`.
    bool is_repeatable = true;       // Otherwise an input was copied, which each run has to do.
  };

  // `uses` are those of the outputs. The device must outlive it.
  SegmentProgram(const Graph& graph, std::span<const BufferUse> uses, const OpenDevice& device,
                 const Settings& settings);

  const Footprint& footprint() const { return loaded_.footprint(); }

  // Uploads the inputs that the host holds, takes buffers for the outputs that are null, and finds the recording for
  // those buffers. An input may be smaller than the graph's.
  Binding bind(std::span<const Value* const> inputs, std::vector<std::shared_ptr<Slot>>& outputs);

 private:
  // For a value that the host holds, or whose buffer is too small.
  struct Staging {
    size_t bytes = 0;
    std::shared_ptr<Slot> slot;
    Bytes contents;
  };
  struct Recorded {
    std::vector<std::weak_ptr<Slot>> slots;
    std::vector<std::shared_ptr<Buffer>> buffers;
    std::unique_ptr<Recording> recording;
  };

  std::shared_ptr<Slot> slot_of(const Value& value, Staging& staging);
  Recording& recording_for(const std::vector<std::shared_ptr<Slot>>& slots);

  const OpenDevice& device_;
  LoadedGraph loaded_;
  std::vector<Staging> inputs_;
  std::vector<SlotPool> outputs_;
  std::list<Recorded> recordings_;  // The most recently used first.
};

}  // namespace litefuse

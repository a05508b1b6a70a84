#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "graph/pad/pad.h"
#include "runtime/control_flow/segment_cache.h"

namespace litefuse {

using Shapes = std::vector<Shape>;  // One for each input of a subgraph, without the batch.

// The programs that serve all input shapes up to some largest ones; see graph/pad/pad.h.
class ShapeRange {
 public:
  // Lowers the subgraph for the shapes of the options, and compiles nothing. Throws an InputError if it does not take
  // them.
  ShapeRange(const Instance& instance, LowerOptions largest);

  const Shapes& largest() const { return options_.input_shapes; }
  LowerOptions options_for(Shapes shapes) const;

  // Makes the programs that are compiled from now on serve these shapes as they are. Throws an InputError that says
  // why, if they cannot.
  void prepare_for(const Shapes& shapes);
  // Gives its program to the segment that a dry run has met after `earlier` others. Throws as `prepare_for` does.
  void load(CompiledSegment& segment, size_t earlier);

  // Its plans take turns with it.
  const std::shared_ptr<Slot>& input_slot(size_t index, ElementType type);

 private:
  struct Segment {
    Graph largest;
    padding::Measures measures;
    std::string text;  // Of the program's graph.
    std::shared_ptr<SegmentProgram> program;
  };

  std::vector<Graph> lower(const Shapes& shapes) const;
  Segment& segment_after(size_t earlier);

  const Instance& instance_;
  LowerOptions options_;
  std::vector<Segment> segments_;
  std::vector<std::shared_ptr<Slot>> input_slots_;
};

}  // namespace litefuse

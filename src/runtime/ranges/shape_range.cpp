#include "runtime/ranges/shape_range.h"

#include <utility>

#include "graph/text.h"
#include "runtime/control_flow/dry_run.h"

namespace litefuse {

ShapeRange::ShapeRange(const Instance& instance, LowerOptions largest)
    : instance_(instance), options_(std::move(largest)), input_slots_(options_.input_shapes.size()) {
  options_.keeps_structure = true;
  for (Graph& graph : lower(options_.input_shapes)) segments_.push_back({std::move(graph)});
}

LowerOptions ShapeRange::options_for(Shapes shapes) const {
  LowerOptions options = options_;
  options.input_shapes = std::move(shapes);
  return options;
}

std::vector<Graph> ShapeRange::lower(const Shapes& shapes) const {
  std::vector<Graph> graphs;
  SegmentCache segments(instance_, options_for(shapes));
  DryRun(segments, {}, [&](const CompiledSegment& segment) { graphs.push_back(segment.graph()); }).infer();
  return graphs;
}

ShapeRange::Segment& ShapeRange::segment_after(size_t earlier) {
  if (earlier >= segments_.size()) reject("its control flow takes another course at another length");
  return segments_[earlier];
}

void ShapeRange::prepare_for(const Shapes& shapes) {
  const std::vector<Graph> graphs = lower(shapes);
  for (size_t i = 0; i < graphs.size(); ++i) {
    Segment& segment = segment_after(i);
    padding::Measures measures = segment.measures;
    padding::pad_graph(graphs[i], segment.largest, measures);
    segment.measures = std::move(measures);
  }
}

// A padded graph's large constants are those of the largest graph, so its text tells whether it is the one compiled.
void ShapeRange::load(CompiledSegment& segment, size_t earlier) {
  Segment& shared = segment_after(earlier);
  padding::Measures measures = shared.measures;
  padding::PaddedGraph padded = padding::pad_graph(segment.graph(), shared.largest, measures);
  if (std::string text = to_string(padded.graph); text != shared.text) {
    verify(padded.graph);
    shared.program =
        std::make_shared<SegmentProgram>(padded.graph, segment.output_uses(), *instance_.device, instance_.settings);
    shared.text = std::move(text);
  }
  shared.measures = std::move(measures);
  segment.share(shared.program, std::move(padded.parameters));
}

const std::shared_ptr<Slot>& ShapeRange::input_slot(size_t index, ElementType type) {
  if (!input_slots_[index]) {
    const size_t bytes = element_count(largest()[index]) * options_.batch * byte_size(type);
    input_slots_[index] = allocate_slot(*instance_.device, bytes, BufferUse::kTransfer);
  }
  return input_slots_[index];
}

}  // namespace litefuse

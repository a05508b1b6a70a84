#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "runtime/control_flow/walker.h"

namespace litefuse {

// Shape inference: walks both sides of each branch and one iteration of each loop, with no values but the constants.
// Where shapes depend on data, it goes on with those that the file declares, as a guess.
class DryRun final : public Walker {
 public:
  using SegmentVisitor = std::function<void(CompiledSegment&)>;

  // `on_certain` gets each segment that computes something and comes before any guess, so is worth compiling now.
  DryRun(SegmentCache& segments, StepVisitor visitor, SegmentVisitor on_certain = {});

  // The subgraph's outputs and kept tensors, for one walk. Throws an InputError for a step that no run could take.
  std::vector<Value> infer();

  // All three are for after `infer`.
  const std::map<int, Shape>& shapes() const { return shapes_; }  // Of the outermost subgraph's tensors.
  size_t host_steps() const { return host_steps_; }
  bool has_guessed() const { return is_guessing_; }

 private:
  std::vector<Value> take_segment(const Site& site, CompiledSegment& segment,
                                  const CompiledSegment::Find& find) override;
  void note_host_step(const Frame& frame, size_t op, const char* task) override;
  Bytes read_selector(const Value& selector) override;
  void note_branch(const model::Op& op, const std::vector<Value>& arguments, const std::vector<Value>& taken) override;
  bool iterate(const model::Op& loop, std::vector<Value>& carried) override;
  std::vector<Value> take_host_op(const Frame& frame, const model::Op& op) override;
  void take_op_with_arguments(Frame& frame, size_t op) override;

  std::vector<Value> guess(const model::Subgraph& subgraph, const std::vector<int>& tensors);
  void guess_if_shapes_differ(const std::vector<Value>& a, const std::vector<Value>& b);

  SegmentVisitor on_certain_;
  std::map<int, Shape> shapes_;
  size_t host_steps_ = 0;
  bool is_guessing_ = false;
};

}  // namespace litefuse

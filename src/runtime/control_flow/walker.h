#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "runtime/control_flow/segment_cache.h"
#include "runtime/step.h"

namespace litefuse {

// Goes through the steps of a subgraph in order: segments, and between them the ops that need the host. It passes
// values from step to step and into called subgraphs. A subclass says what a step does: `Execution` computes it, and
// `DryRun` infers its shapes. An object serves one walk.
class Walker {
 public:
  virtual ~Walker() = default;

 protected:
  // One call of a subgraph.
  struct Frame {
    int index;
    const model::Subgraph& subgraph;
    std::map<int, Value> values;
  };

  // It changes a copy of `state`.
  Walker(SegmentCache& segments, State state, StepVisitor visitor, int64_t max_calls);

  Frame enter(int subgraph, std::vector<Value> arguments);
  // Gives the subgraph's outputs, and for the outermost one then its kept tensors.
  std::vector<Value> walk(Frame& frame);
  std::vector<Value> call(int subgraph, std::vector<Value> arguments);

  const Value* find(const Frame& frame, lowering::Key key) const;
  Value value_of(const Frame& frame, int tensor) const;
  std::vector<Value> values_of(const Frame& frame, const std::vector<int>& tensors) const;
  // Puts a segment's results into the frame and the state.
  void store(Frame& frame, const CompiledSegment& segment, std::vector<Value> writes);

  SegmentCache& segments() const { return segments_; }
  const Instance& instance() const { return segments_.instance(); }
  State& state() { return state_; }
  const StepVisitor& visitor() const { return visitor_; }

  // Gives the values of the segment's writes.
  virtual std::vector<Value> take_segment(const Site& site, CompiledSegment& segment,
                                          const CompiledSegment::Find& find) = 0;
  virtual void note_host_step(const Frame& frame, size_t op, const char* task) = 0;
  // The value of a condition, or of the index of a STABLEHLO_CASE.
  virtual Bytes read_selector(const Value& selector) = 0;
  // `taken` are the results of the branch that a computed selector chose.
  virtual void note_branch(const model::Op& /*op*/, const std::vector<Value>& /*arguments*/,
                           const std::vector<Value>& /*taken*/) {}
  // One iteration of a loop. Gives false to end the loop.
  virtual bool iterate(const model::Op& loop, std::vector<Value>& carried) = 0;
  virtual std::vector<Value> take_host_op(const Frame& frame, const model::Op& op) = 0;
  // For an op whose lowering needs the values of computed inputs, such as a shape.
  virtual void take_op_with_arguments(Frame& frame, size_t op) = 0;

 private:
  void take_host_step(Frame& frame, size_t index);
  std::vector<Value> branch(const Frame& frame, const model::Op& op);
  std::vector<Value> loop(const Frame& frame, const model::Op& op);

  SegmentCache& segments_;
  State state_;
  StepVisitor visitor_;
  int64_t max_calls_;  // Calls within calls can multiply a small file without bound.
  int64_t calls_ = 0;
};

}  // namespace litefuse

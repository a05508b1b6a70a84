#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/control_flow/fault_flags.h"
#include "runtime/control_flow/walker.h"

namespace litefuse {

constexpr int64_t kMaxLoopIterations = 1'000'000;  // That the host drives in one run, over all loops.

// Computes the steps of a subgraph. Values stay where they were made, and the host waits only to read one. A segment
// that is not loaded yet is compiled when it is met, without tuning.
class Execution final : public Walker {
 public:
  // Kernels' fault flags go to `faults`. With a visitor it is a trace: each step is shown with its inputs, and the
  // last segment is not computed, since no step reads its results.
  Execution(SegmentCache& segments, FaultFlags& faults, StepVisitor visitor = {});

  // No download will follow the last segment, so the device need not hold its launch back for one.
  void leave_outputs_on_device() { leaves_outputs_ = true; }
  // Gives the subgraph's outputs and kept tensors. The device may still be computing them, and `faults` is unchecked.
  std::vector<Value> run(std::vector<Value> inputs);
  // The state after `run`, for the caller to commit once the run is known to have succeeded.
  State take_state() { return std::move(state()); }

 private:
  std::vector<Value> take_segment(const Site& site, CompiledSegment& segment,
                                  const CompiledSegment::Find& find) override;
  void note_host_step(const Frame& frame, size_t op, const char* task) override;
  Bytes read_selector(const Value& selector) override;
  bool iterate(const model::Op& loop, std::vector<Value>& carried) override;
  std::vector<Value> take_host_op(const Frame& frame, const model::Op& op) override;
  void take_op_with_arguments(Frame& frame, size_t op) override;

  void show(const Site& site, const CompiledSegment& segment, const CompiledSegment::Find& find) const;
  void load(CompiledSegment& segment) const;
  std::vector<HostTensor> fetch(const std::vector<Value>& values);

  FaultFlags& faults_;
  int64_t iterations_ = 0;
  bool leaves_outputs_ = false;
};

}  // namespace litefuse

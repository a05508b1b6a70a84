#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/caller_buffer.h"
#include "runtime/control_flow/fault_flags.h"
#include "runtime/control_flow/segment_cache.h"
#include "runtime/ranges/shape_range.h"

namespace litefuse {

// The caller's buffers for a subgraph's inputs and outputs. Null leaves a tensor to the plan's own.
struct Bindings {
  std::vector<std::shared_ptr<CallerBuffer>> inputs;
  std::vector<std::shared_ptr<CallerBuffer>> outputs;
  uint64_t version = 0;  // Raised by each change.
};

enum class RunMode : uint8_t {
  kFetch,  // Waits, and has the outputs ready for the host.
  kQueue,  // Leaves the outputs on the device, and waits only if the run might fail.
  kTime,   // Leaves the outputs on the device, and waits. A single step's fault flags are not read.
};

// A subgraph that is loaded for one set of input shapes: its steps, and the buffers of its inputs and results.
// A run walks the steps. Where there is just one, the walk's outcome never changes, so it is made ahead, and a run only
// submits that recording.
class Plan {
 public:
  // `inputs` have the shapes of the options, with the batch. `outputs` get theirs. With a range, it shares that
  // range's programs and buffers, or throws an InputError.
  Plan(Instance& instance, const LowerOptions& options, std::vector<IoTensor> inputs, std::vector<IoTensor> outputs,
       std::shared_ptr<ShapeRange> range = nullptr);

  const LowerOptions& options() const { return segments_.options(); }
  const ShapeRange* range() const { return range_.get(); }
  // Also with a range, a run compiles the segments whose shapes depend on data.
  bool owns_programs() const { return owns_programs_; }
  size_t parameter_bytes() const { return parameter_bytes_; }
  // Lets the other plans of its range write their results where its own were.
  void yield_buffers();
  // For its cache, which keeps track of the shapes that come back.
  int64_t count_run() { return ++recent_runs_; }
  void forget_runs() { recent_runs_ = 0; }

  const std::vector<IoTensor>& inputs() const { return inputs_; }
  const std::vector<IoTensor>& outputs() const { return outputs_; }
  const std::map<int, Shape>& shapes() const { return shapes_; }  // Of the results of ops, without the batch.
  // Otherwise, each run may give the results other shapes.
  bool has_fixed_shapes() const { return segments_.only_segment() != nullptr; }
  const Footprint& footprint() const { return footprint_; }
  std::string description() const;  // For people: how it runs.

  // The plan's own buffer, which begins as zeros.
  Buffer& input_buffer(size_t index) const { return *input_slots_[index]->buffer; }
  // The outputs, and then the kept tensors. Those that are computed have contents only after a run.
  const std::vector<Value>& results() const { return results_; }

  // A run that fails leaves the instance's state as it was.
  void run(const Bindings& bindings, RunMode mode);

 private:
  void drop_results();
  void set_results(std::vector<Value> results);
  std::vector<Value> input_values(const Bindings& bindings) const;
  void bind_only_segment(const Bindings& bindings);
  State walk(const Bindings& bindings, RunMode mode);
  State walk_item_by_item(const std::vector<Value>& inputs);
  void detach_from_inputs(std::vector<Value>& results, const std::vector<Value>& inputs);
  void check_output_sizes(const Bindings& bindings) const;
  void copy_to_bound_outputs(const Bindings& bindings);

  Instance& instance_;
  std::shared_ptr<ShapeRange> range_;
  bool owns_programs_ = true;
  size_t parameter_bytes_ = 0;
  int64_t recent_runs_ = 0;
  std::vector<IoTensor> inputs_;
  std::vector<IoTensor> outputs_;
  std::map<int, Shape> shapes_;
  Footprint footprint_;
  size_t host_steps_ = 0;
  std::vector<std::shared_ptr<Slot>> input_slots_;
  std::vector<std::shared_ptr<Slot>> input_copies_;  // For results that are inputs, made on first use.
  SegmentCache segments_;
  std::vector<Value> results_;
  FaultFlags faults_;
  Recording* recording_ = nullptr;  // Of the only segment, on the bindings of `bound_version_`.
  std::optional<uint64_t> bound_version_;
};

}  // namespace litefuse

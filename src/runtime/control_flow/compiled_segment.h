#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "litert/lower/lower.h"
#include "runtime/control_flow/fault_flags.h"
#include "runtime/control_flow/segment_program.h"

namespace litefuse {

// A segment, ready to run on any values with the shapes and constants that it was lowered for.
class CompiledSegment {
 public:
  // The values that exist before the segment; null for any other key.
  using Find = std::function<const Value*(lowering::Key)>;
  // Buffers for some of its writes, in place of its own.
  using Destinations = std::map<lowering::Key, std::shared_ptr<Slot>>;

  struct Call {
    std::vector<Value> writes;
    std::vector<FaultFlags::Flag> faults;
    // Submitting it computes the values above. It is null if they need no computing, and lasts until the next `bind`.
    Recording* recording = nullptr;
    bool is_repeatable = true;  // Submitting it again computes them from the present contents of the inputs.
  };

  // Values that merely pass through, and constants, are left out of the graph. If it `repeats` within a run, each of
  // its fault flags includes the earlier one, so that the host need not read them in between.
  CompiledSegment(lowering::Segment segment, bool repeats);
  // For all the ops of a subgraph. Every output is computed, since each item of a batch needs its own.
  CompiledSegment(WholeGraph whole, const model::Subgraph& subgraph);

  size_t end() const { return segment_.end; }
  const std::vector<lowering::Segment::Link>& reads() const { return segment_.reads; }
  const std::vector<lowering::Segment::Link>& writes() const { return segment_.writes; }
  const std::map<int, Shape>& shapes() const { return segment_.shapes; }
  bool computes() const { return !outputs_.empty(); }
  const Graph& graph() const { return segment_.graph; }
  std::vector<Bytes> fetch_graph_inputs(const Find& find) const;  // With no earlier fault.
  bool fits(const Find& find) const;

  void load(const OpenDevice& device, const Settings& settings);
  // In place of `load`: takes the program of a padded graph, and its parameters for this segment's shapes.
  void share(std::shared_ptr<SegmentProgram> program, std::vector<Bytes> parameters);
  const std::vector<BufferUse>& output_uses() const { return output_uses_; }
  size_t parameter_bytes() const;
  bool is_loaded() const { return program_ != nullptr; }
  Footprint footprint() const { return program_ ? program_->footprint() : Footprint(); }
  // Frees the host's copy of the graph and of its constants, once it is loaded.
  void drop_graph() { segment_.graph = {}; }

  // Uploads the inputs that the host holds, takes buffers for the outputs, and finds the recording for those buffers.
  Call bind(const Find& find, const FaultFlags& earlier, const Destinations& destinations = {});
  // Binds and submits. With a device to flush, the kernels start before the host describes their results.
  Call submit(const Find& find, const FaultFlags& earlier, const OpenDevice* flushed);
  // Gives only the results' types and shapes, and needs no `load`.
  Call infer(const Find& find) const;

 private:
  // Where a write comes from, if it is no constant.
  struct Source {
    std::optional<size_t> output;
    std::optional<lowering::Key> read;
  };

  void add_output(TensorId id, BufferUse use);
  SegmentProgram::Binding bind_program(const Find& find, const FaultFlags& earlier,
                                       std::vector<std::shared_ptr<Slot>>& slots);
  Call make_call(const SegmentProgram::Binding& binding, std::vector<std::shared_ptr<Slot>> slots,
                 const Find& find) const;
  Call make_call(const std::vector<Value>& outputs, const Find& find) const;

  lowering::Segment segment_;
  std::vector<std::string> faults_;
  std::vector<lowering::Key> inputs_;
  std::vector<Source> sources_;             // One for each write.
  std::vector<lowering::Operand> outputs_;  // Of the graph. The last are the fault flags.
  std::vector<BufferUse> output_uses_;
  bool chains_faults_ = false;  // The earlier flags follow the graph's other inputs.
  std::shared_ptr<SegmentProgram> program_;
  std::optional<std::vector<Value>> parameters_;  // If the program is shared.
};

}  // namespace litefuse

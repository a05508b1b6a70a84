#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "litert/lower/lower.h"
#include "runtime/control_flow/fault_flags.h"
#include "runtime/control_flow/value.h"
#include "runtime/exec/loaded_graph.h"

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
  };

  // Values that merely pass through, and constants, are left out of the graph.
  explicit CompiledSegment(lowering::Segment segment);
  // For all the ops of a subgraph. Every output is computed, since each item of a batch needs its own.
  CompiledSegment(WholeGraph whole, const model::Subgraph& subgraph);

  size_t end() const { return segment_.end; }
  const std::vector<lowering::Segment::Link>& reads() const { return segment_.reads; }
  const std::vector<lowering::Segment::Link>& writes() const { return segment_.writes; }
  const std::map<int, Shape>& shapes() const { return segment_.shapes; }
  bool computes() const { return !outputs_.empty(); }
  const Graph& graph() const { return segment_.graph; }
  const std::vector<lowering::Key>& graph_inputs() const { return inputs_; }
  bool fits(const Find& find) const;

  void load(const OpenDevice& device, const Settings& settings);
  bool is_loaded() const { return loaded_.has_value(); }
  Footprint footprint() const { return loaded_ ? loaded_->footprint() : Footprint(); }
  // Frees the host's copy of the graph and of its constants, once it is loaded.
  void drop_graph() { segment_.graph = {}; }

  // Uploads the inputs that the host holds, takes buffers for the outputs, and finds the recording for those buffers.
  Call bind(const Find& find, const Destinations& destinations = {});
  // Gives only the results' types and shapes, and needs no `load`.
  Call infer(const Find& find) const;

 private:
  // Where a write comes from, if it is no constant.
  struct Source {
    std::optional<size_t> output;
    std::optional<lowering::Key> read;
  };
  struct Output {
    lowering::Operand operand;
    SlotPool pool;
  };
  struct Upload {
    std::shared_ptr<Slot> slot;
    Bytes contents;
  };
  struct Recorded {
    std::vector<std::weak_ptr<Slot>> slots;
    std::vector<std::shared_ptr<Buffer>> buffers;
    std::unique_ptr<Recording> recording;
  };

  void add_output(TensorId id, BufferUse use);
  std::shared_ptr<Slot> slot_of(const Value& value, Upload& upload);
  Recording& recording_for(const std::vector<std::shared_ptr<Slot>>& slots);
  Call make_call(const std::vector<Value>& outputs, const Find& find) const;

  lowering::Segment segment_;
  std::vector<std::string> faults_;
  std::vector<lowering::Key> inputs_;
  std::vector<Source> sources_;  // One for each write.
  std::vector<Output> outputs_;  // Of the graph. The last are the fault flags.
  const OpenDevice* device_ = nullptr;
  std::vector<Upload> uploads_;  // For inputs that the host holds.
  std::optional<LoadedGraph> loaded_;
  std::list<Recorded> recordings_;  // The most recently used first.
};

}  // namespace litefuse

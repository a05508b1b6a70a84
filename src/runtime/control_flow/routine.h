#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/control_flow/value.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/replanning.h"
#include "tuning/chooser.h"

namespace litefuse {

// What a plan has loaded. The reference has no kernels, and no arena.
struct Footprint {
  size_t kernels = 0;  // Launches in a run, with each loop taking one turn.
  int64_t arena_bytes = 0;
  TuningReport tuning;

  // Chooses the graph's kernels, loads them, and counts them.
  LoadedProgram add(const Graph& graph, Device& device, const Settings& settings,
                    const ExecutableOptions& options = {});
};

// A segment, ready to run on any values that are like those it was lowered for.
class Routine {
 public:
  using Find = std::function<const Value*(lowering::Key)>;

  struct Results {
    std::vector<Value> writes;
    std::vector<Value> faults;  // One for each of `faults()`.
  };

  explicit Routine(lowering::Segment segment);

  size_t end() const { return segment_.end; }
  const std::vector<lowering::Segment::Link>& writes() const { return segment_.writes; }
  const std::map<int, Shape>& shapes() const { return segment_.shapes; }
  const std::vector<std::string>& faults() const { return faults_; }
  // Only what has to be computed. It is empty once it is loaded, unless it is to be kept.
  const Graph& graph() const { return segment_.graph; }
  const std::vector<lowering::Key>& graph_inputs() const { return inputs_; }
  bool computes() const { return !outputs_.empty(); }
  int64_t device_bytes() const { return device_bytes_; }

  bool fits(const Find& find) const;
  // Without this, it runs on the reference.
  void load(Device& device, const Settings& settings, bool keep_graph, Footprint& footprint);
  bool is_loaded() const { return executable_ != nullptr; }
  // Queues the work, and does not wait.
  Results run(const Find& find);
  // Gives the same results, but with nothing computed.
  Results dry_run(const Find& find) const;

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
    std::shared_ptr<Buffer> buffer;
    Bytes contents;
  };
  struct Bound {
    std::vector<std::shared_ptr<Buffer>> ports;
    std::unique_ptr<Recording> recording;
  };

  std::shared_ptr<Buffer> buffer_of(const Value& value, Upload& upload);
  Recording& recording_for(std::vector<std::shared_ptr<Buffer>> ports);
  std::vector<Value> run_on_device(const Find& find);
  std::vector<Value> run_on_reference(const Find& find) const;
  Results deal_out(const std::vector<Value>& outputs, const Find& find) const;

  lowering::Segment segment_;
  std::vector<std::string> faults_;
  std::vector<lowering::Key> inputs_;
  std::vector<Source> sources_;
  std::vector<Output> outputs_;
  Device* device_ = nullptr;
  int64_t device_bytes_ = 0;
  std::vector<Upload> uploads_;  // For inputs that the host holds.
  std::unique_ptr<Executable> executable_;
  std::list<Bound> recordings_;  // The latest first.
};

}  // namespace litefuse

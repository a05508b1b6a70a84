#pragma once

#include <list>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "runtime/control_flow/instance.h"
#include "runtime/control_flow/routine.h"
#include "runtime/step.h"
#include "tuning/stopwatch.h"

namespace litefuse {

constexpr int64_t kMaxLoopIterations = 1'000'000;  // That the host drives in one run, over all loops.

// Runs a subgraph that is more than one graph: its segments on the device, and between them the ops that need the
// host. Values stay where they were made. A segment is compiled when it first meets a set of shapes.
class Stepper {
 public:
  // `kept` ascends. Results are the subgraph's outputs, and then those tensors.
  Stepper(Instance& instance, int subgraph, std::vector<int> kept, StepVisitor visitor = {});

  // Returns when the device has finished. `state` changes only if all goes well.
  std::vector<Value> run(std::vector<Value> inputs, State& state, bool prepare_fetch);
  // Goes through every step with shapes alone, to find errors and the results' shapes, and to load if told to.
  // Where shapes depend on data, it takes the file's, and loads no more.
  std::vector<Value> dry_run(std::vector<Value> inputs, const State& state, bool load);

  const Footprint& footprint() const { return footprint_; }
  const std::map<int, Shape>& shapes() const { return shapes_; }  // Of the subgraph's tensors, as rehearsed.
  size_t host_steps() const { return host_steps_; }               // Likewise.

 private:
  struct Call {
    int index;
    const model::Subgraph& subgraph;
    std::span<const int> kept;
    std::map<int, Value> values;
  };
  using Site = std::tuple<int, size_t, bool>;  // A segment's subgraph, first op, and whether it is that op alone.

  void begin(const State& state, bool is_dry_run);
  std::vector<Value> call(int subgraph, std::vector<Value> arguments);
  const Value* find(const Call& call, lowering::Key key) const;
  Value value_of(const Call& call, int tensor) const;
  std::vector<Value> values_of(const Call& call, const std::vector<int>& tensors) const;

  Routine lower(const Call& call, size_t first, bool one_op, const Routine::Find& find) const;
  Routine& routine_at(const Call& call, size_t first, bool one_op, const Routine::Find& find);
  void execute(Call& call, size_t first, Routine& routine, const Routine::Find& find, bool as_computed);

  void host_step(Call& call, size_t position);
  std::vector<Value> branch(const Call& call, const model::Op& op);
  std::vector<Value> loop(const Call& call, const model::Op& op);
  std::vector<Value> host_op(const Call& call, const model::Op& op);
  void run_with_arguments(Call& call, size_t position);
  std::vector<Value> guess(const model::Subgraph& subgraph, const std::vector<int>& tensors);
  void note_shapes(const std::vector<Value>& a, const std::vector<Value>& b);
  void note_host_step(const Call& call, size_t position, const char* task);

  std::vector<HostTensor> fetch(const std::vector<Value>& values);
  bool is_true(const Value& condition);
  void check_faults();
  void poll_interrupt();

  Instance& instance_;
  int subgraph_;
  std::vector<int> kept_;
  StepVisitor visitor_;
  Settings untuned_;                                   // For what is first met in a run.
  std::map<Site, std::list<Routine>> routines_;        // The latest first.
  std::map<Site, std::set<lowering::Key>> arguments_;  // Whose values an op needs.
  Footprint footprint_;
  std::map<int, Shape> shapes_;
  size_t host_steps_ = 0;

  // Of the run in progress.
  State state_;
  bool is_dry_run_ = false;
  bool is_guessing_ = false;
  bool loads_ = true;
  int64_t turns_ = 0;
  int64_t calls_ = 0;
  std::vector<std::pair<std::string, Value>> unchecked_faults_;
  Stopwatch since_poll_;
};

}  // namespace litefuse

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "litert/lower/lower.h"
#include "runtime/control_flow/instance.h"
#include "runtime/control_flow/routine.h"
#include "runtime/exec/runner.h"

namespace litefuse {

// An output beyond the model's own, which says that a run went wrong if it is not all zeros.
struct Fault {
  std::string message;
  std::vector<int32_t> flags;
};

// A subgraph, loaded for one set of input shapes. The runner's outputs are `outputs`, `kept` and `faults`, in turn.
struct Plan : Footprint {
  std::vector<IoTensor> inputs;
  std::vector<IoTensor> outputs;
  std::vector<IoTensor> kept;
  std::vector<Fault> faults;
  std::map<int, lowering::Operand> kept_constants;
  std::map<int, Shape> shapes;  // Of the results of ops, without the batch.
  // It is one graph. Otherwise, each run may give the outputs other shapes.
  bool has_fixed_shapes = true;
  std::unique_ptr<Runner> runner;
};

// `inputs` have the shapes of the options, with the batch. `outputs` get theirs.
Plan make_plan(Instance& instance, const LowerOptions& options, std::vector<IoTensor> inputs,
               std::vector<IoTensor> outputs);

// What a rehearsal takes for the subgraph's inputs.
std::vector<Value> stand_ins(const Instance& instance, const LowerOptions& options);

}  // namespace litefuse

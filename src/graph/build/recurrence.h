#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "graph/build/term.h"

// What all recurrent layers share: a cell applied to each time step of a sequence in turn.
namespace litefuse::lowering {

// Each part is [batch, width]. The first is also the step's output.
using RecurrentState = std::vector<Term>;
// Takes one step's slice of the input, as [batch, width], and the state that the step before it left.
using RecurrentCell = std::function<RecurrentState(Term input, const RecurrentState& state)>;

struct TimeOrder {
  bool is_time_major = false;  // Sequences are [time, batch, width] rather than [batch, time, width].
  bool is_reversed = false;
};

struct Recurrence {
  Term outputs;  // Laid out as the inputs are, whichever way time ran.
  RecurrentState state;
};

// `inputs` should hold all that does not depend on the state, such as the input's matmul, so that it is computed once.
Recurrence recur(Term inputs, TimeOrder order, RecurrentState state, const RecurrentCell& cell);

// A graph for op::Recurrence, and the outer tensors that are its inputs after the declared ones.
struct TracedCell {
  std::shared_ptr<const Graph> graph;
  std::vector<TensorId> operands;
};

// Moves the ops that are added to a graph during its life into a graph of their own. Those that depend on none of its
// inputs stay where they are, and so are hoisted out of the loop.
class CellTracer {
 public:
  explicit CellTracer(GraphBuilder& builder) : builder_(builder), first_op_(builder.graph.ops.size()) {}

  Term add_input(ElementType type, Shape shape);
  TracedCell finish(const std::vector<Term>& outputs);

 private:
  GraphBuilder& builder_;
  size_t first_op_;
  Graph cell_;
  std::map<TensorId, TensorId> copies_;  // Of the outer tensors that depend on an input.
};

// Whether what a step keeps fits in the shared memory of any device.
bool fits_a_workgroup(const Graph& cell);
// Whether op::Recurrence is better than the unrolled steps. `is_for_any_length` is GraphBuilder::keeps_structure.
bool is_worth_a_loop(const Graph& cell, int64_t steps, bool is_for_any_length);

}  // namespace litefuse::lowering

#pragma once

#include <functional>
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

}  // namespace litefuse::lowering

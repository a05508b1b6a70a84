#include "graph/build/recurrence.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace litefuse::lowering {

Recurrence recur(Term inputs, TimeOrder order, RecurrentState state, const RecurrentCell& cell) {
  constexpr int64_t kMaxSteps = 4096;
  const Shape shape = inputs.shape();
  const int64_t time = order.is_time_major ? 0 : 1;
  const int64_t steps = shape[time];
  if (steps < 1 || steps > kMaxSteps) reject("it has {} steps but must have 1 to {}", steps, kMaxSteps);
  Shape one_step = state[0].shape();
  one_step.insert(one_step.begin() + time, 1);
  std::vector<Term> outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = order.is_reversed ? steps - 1 - i : i;
    state = cell(inputs.slice(time, step, 1).reshape({shape[1 - time], shape[2]}), state);
    outputs[step] = state[0].reshape(one_step);
  }
  return {concatenate(outputs, time), std::move(state)};
}

}  // namespace litefuse::lowering

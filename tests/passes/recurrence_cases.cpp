#include <memory>

#include "passes/cases.h"

namespace litefuse::test {
namespace {

// state = tanh(input + state x weights), in either direction.
void simple_rnn(Net& net) {
  Random& random = net.random();
  const int64_t batch = random.between(1, 3);
  const int64_t width = random.between(1, 6);
  Net cell(0);
  const TensorId input = cell.input({1, width});
  const TensorId state = cell.input({1, width});
  const TensorId weights = cell.input({width, width});
  cell.output(cell.apply(Function::kTanh, cell.add(input, cell.op(op::MatMul{.transpose_b = true}, {state, weights}))));
  const op::Recurrence loop{.cell = std::make_shared<const Graph>(cell.graph()), .is_reversed = random.one_in(2)};
  net.output(net.op(loop, {net.input({batch, random.between(1, 12), width}), net.input({batch, width}),
                           net.constant({width, width})}));
}

}  // namespace

std::vector<PassCase> recurrence_pass_cases() {
  return {{"split_recurrences", simple_rnn, {.max_loop_iterations = 120}, 100}};
}

}  // namespace litefuse::test

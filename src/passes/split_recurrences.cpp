#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// An upper bound on the loop iterations of one thread in one step, with the fewest threads that the kernel takes.
int64_t iterations_per_step(const Graph& cell) {
  constexpr int64_t kMinThreads = 64;
  const auto passes = [&](TensorId id) { return ceil_div(element_count(cell.shape(id)), kMinThreads); };
  int64_t iterations = 2;
  for (const TensorId id : cell.outputs) iterations += passes(id) + 1;
  for (const Op& op : cell.ops) {
    if (op.traits().form != op::Form::kAnchor) continue;
    const Shape& input = cell.shape(op.inputs[0]);
    const int64_t terms = op.as<op::MatMul>() != nullptr ? input.back() : element_count(input);
    iterations += passes(op.output) * (ceil_div(terms, 4) + 8) + passes(op.inputs[0]) + 2;
  }
  return iterations;
}

TensorId slice(const OpWriter& writer, TensorId x, const Shape& start, const Shape& shape) {
  return writer.add(op::Slice{start, Shape(shape.size(), 1), shape}, {x});
}

}  // namespace

void split_recurrences(Graph& graph, int64_t max_iterations) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* recurrence = op.as<op::Recurrence>();
    if (recurrence == nullptr || max_iterations == 0) return std::nullopt;
    const Shape sequence = graph.shape(op.inputs[0]);
    const int64_t steps = sequence[1];
    // The other half is for copying the weights.
    const int64_t length = std::max<int64_t>(max_iterations / 2 / iterations_per_step(*recurrence->cell), 1);
    if (steps <= length) return std::nullopt;

    const OpWriter writer{&graph, op.origin};
    std::vector<TensorId> inputs = op.inputs;
    inputs.resize(recurrence->cell->inputs.size());  // The parts take all their steps.
    std::vector<TensorId> parts;
    for (int64_t done = 0; done < steps; done += length) {
      const int64_t count = std::min(length, steps - done);
      const int64_t first = recurrence->is_reversed ? steps - done - count : done;
      inputs[0] = slice(writer, op.inputs[0], {0, first, 0}, {sequence[0], count, sequence[2]});
      parts.push_back(writer.add(*recurrence, inputs));
      int64_t offset = 0;
      for (size_t i = 1; i <= recurrence->cell->outputs.size(); ++i) {
        const Tensor state = graph.tensors[op.inputs[i]];
        const Shape start = {0, recurrence->is_reversed ? 0 : count - 1, offset};
        inputs[i] = writer.reshape(slice(writer, parts.back(), start, {sequence[0], 1, state.shape[1]}), state.shape);
        if (!is_float(state.type)) inputs[i] = writer.add(op::Elementwise{Function::kCast, state.type}, {inputs[i]});
        offset += state.shape[1];
      }
    }
    if (recurrence->is_reversed) std::ranges::reverse(parts);
    return writer.add(op::Concat{1}, parts);
  });
}

}  // namespace litefuse::passes

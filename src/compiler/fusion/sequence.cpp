#include "compiler/fusion/sequence.h"

#include <algorithm>
#include <limits>

#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

constexpr int kMaxOpsBetweenCuts = 8;

// Depth first, with an op's longest chain of inputs first, so that short ones, such as shortcuts, end up next to it. A
// matmul's right operand comes before its left one, since only the left can be computed a few rows at a time.
std::vector<int> order_ops(const Graph& graph, const Layout& layout) {
  std::vector<int> depths(graph.tensors.size());
  for (size_t i = 0; i < graph.ops.size(); ++i) {
    const Op& op = graph.ops[i];
    for (const TensorId id : op.inputs) depths[op.output] = std::max(depths[op.output], depths[id]);
    if (layout.computed[i]) ++depths[op.output];
  }
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(graph.ops.size());
  std::vector<TensorId> stack;
  const auto push = [&](std::vector<TensorId> tensors, bool deepest_last) {
    std::erase_if(tensors, [&](TensorId id) { return id < 0 || layout.producers[id] < 0; });
    if (deepest_last) std::ranges::stable_sort(tensors, {}, [&](TensorId id) { return depths[id]; });
    stack.insert(stack.end(), tensors.begin(), tensors.end());
  };
  std::vector<int> order;
  push(layout.output_roots, true);
  push(layout.input_copies, false);
  while (!stack.empty()) {
    const int op = layout.producers[stack.back()];
    if (states[op] == State::kNew) {
      states[op] = State::kOpen;
      push(graph.ops[op].inputs, graph.ops[op].as<op::MatMul>() == nullptr);
      continue;
    }
    if (states[op] == State::kOpen && layout.computed[op]) order.push_back(op);
    states[op] = State::kDone;
    stack.pop_back();
  }
  return order;
}

void find_reach(const Graph& graph, const Layout& layout, Sequence& sequence) {
  std::vector<int> positions(graph.ops.size(), -1);
  for (size_t i = 0; i < sequence.ops.size(); ++i) positions[sequence.ops[i]] = static_cast<int>(i);
  sequence.last_source.assign(graph.tensors.size(), -1);
  for (size_t i = 0; i < graph.ops.size(); ++i) {
    int& last = sequence.last_source[graph.ops[i].output];
    last = positions[i];
    for (const TensorId id : graph.ops[i].inputs) last = std::max(last, sequence.last_source[id]);
  }
  sequence.last_reader.assign(graph.tensors.size(), -1);
  for (const TensorId root : layout.output_roots) {
    if (root >= 0) sequence.last_reader[root] = std::numeric_limits<int>::max();
  }
  for (size_t i = graph.ops.size(); i-- > 0;) {
    const int reader = layout.computed[i] ? positions[i] : sequence.last_reader[graph.ops[i].output];
    for (const TensorId id : graph.ops[i].inputs) sequence.last_reader[id] = std::max(sequence.last_reader[id], reader);
  }
}

// An upper bound on the buffers that a chain of ops binds, in which each op reads the one before it.
int buffers_needed(const Graph& graph, const Layout& layout, const Sequence& sequence, int first, int last) {
  int buffers = 1;
  for (int position = first; position <= last; ++position) {
    const Op& op = graph.ops[sequence.ops[position]];
    for (const TensorId id : op.inputs)
      buffers += graph.is_constant(id) && !layout.locations[id].is_shared ? 0 : layout.reads[id];
  }
  return buffers;
}

// The squares of a norm belong with its reduction: after a large matmul, they would be a second output to write and
// read.
bool begins_norm_after_matmul(const Graph& graph, const Layout& layout, const Sequence& sequence, int cut,
                              const Op& op) {
  const Op& first = graph.ops[sequence.ops[cut]];
  const auto* elementwise = op.as<op::Elementwise>();
  if (elementwise == nullptr || first.as<op::MatMul>() == nullptr) return false;
  const int weights = layout.producers[first.inputs[1]];
  const bool has_large_weights =
      weights < 0 ? layout.locations[first.inputs[1]].is_shared : graph.ops[weights].as<op::Dequantize>() != nullptr;
  const bool squares = elementwise->function == Function::kSquare ||
                       (elementwise->function == Function::kMul && op.inputs[0] == op.inputs[1]);
  return has_large_weights && squares;
}

// Whether the op at `position` is an elementwise step on the op before it, and reads nothing since `cut` through a
// view.
bool continues(const Graph& graph, const Layout& layout, const Sequence& sequence, int cut, int position) {
  const Op& op = graph.ops[sequence.ops[position]];
  const TensorId previous = graph.ops[sequence.ops[position - 1]].output;
  const auto is_direct = [&](TensorId id) {
    return sequence.last_source[id] < cut || layout.computed[layout.producers[id]];
  };
  // Each op of the chain may be written, and its constants take one more binding.
  const int max_buffers = std::min(kMaxBuffers, layout.max_bindings - 1);
  const bool takes_epilogue = attention_of(graph.ops[layout.producers[previous]]) == nullptr &&
                              !layout.locations[previous].in_place &&
                              !begins_norm_after_matmul(graph, layout, sequence, cut, op);
  return op.as<op::Elementwise>() != nullptr && takes_epilogue &&
         position - cut < std::min(kMaxOpsBetweenCuts, layout.max_outputs) && !layout.isolated.contains(previous) &&
         buffers_needed(graph, layout, sequence, cut, position) <= max_buffers &&
         std::ranges::count(op.inputs, previous) > 0 && graph.shape(previous) == graph.shape(op.output) &&
         std::ranges::all_of(op.inputs, is_direct);
}

}  // namespace

Sequence sequence_ops(const Graph& graph, const Layout& layout) {
  Sequence sequence{.ops = order_ops(graph, layout)};
  find_reach(graph, layout, sequence);
  const auto count = static_cast<int>(sequence.ops.size());
  for (int position = 0; position < count; ++position) {
    if (position == 0 || !continues(graph, layout, sequence, sequence.cuts.back(), position)) {
      sequence.cuts.push_back(position);
    }
  }
  sequence.cuts.push_back(count);
  return sequence;
}

}  // namespace litefuse::compiler

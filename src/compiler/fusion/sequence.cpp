#include "compiler/fusion/sequence.h"

#include <algorithm>
#include <limits>

#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

constexpr int kMaxOpsBetweenCuts = 8;
constexpr int kMaxOpsOfAZeroPoint = 2;  // A cast and a subtraction.
constexpr int kMaxOpsOfAQuantizedLayer = 48;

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

int bindings_of(const Graph& graph, const Layout& layout, TensorId id) {
  return graph.is_constant(id) && !layout.locations[id].is_shared ? 0 : layout.reads[id];
}

// An upper bound on the buffers that a chain of ops binds, in which each op reads the one before it.
int buffers_needed(const Graph& graph, const Layout& layout, const Sequence& sequence, int first, int last) {
  int buffers = 1;
  for (int position = first; position <= last; ++position) {
    const Op& op = graph.ops[sequence.ops[position]];
    for (const TensorId id : op.inputs) buffers += bindings_of(graph, layout, id);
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

bool takes_epilogue(const Layout& layout, const Op& op) {
  return !has_own_kernel(op) && !layout.locations[op.output].in_place && !layout.isolated.contains(op.output);
}

// Whether the op reads nothing that was computed since `cut` through a view.
bool reads_directly(const Layout& layout, const Sequence& sequence, int cut, const Op& op) {
  return std::ranges::all_of(
      op.inputs, [&](TensorId id) { return sequence.last_source[id] < cut || layout.computed[layout.producers[id]]; });
}

// Each of a kernel's buffers takes a binding, and its constants take one more.
int max_buffers(const Layout& layout) { return std::min(kMaxBuffers, layout.max_bindings - 1); }

// Whether the op at `position` is an elementwise step on the op before it, and reads nothing since `cut` through a
// view.
bool continues(const Graph& graph, const Layout& layout, const Sequence& sequence, int cut, int position) {
  const Op& op = graph.ops[sequence.ops[position]];
  const TensorId previous = graph.ops[sequence.ops[position - 1]].output;
  const bool is_next_step = op.as<op::Elementwise>() != nullptr && std::ranges::count(op.inputs, previous) > 0 &&
                            graph.shape(previous) == graph.shape(op.output);
  // Each op of the chain may be written.
  return is_next_step && position - cut < std::min(kMaxOpsBetweenCuts, layout.max_outputs) &&
         takes_epilogue(layout, graph.ops[layout.producers[previous]]) &&
         !begins_norm_after_matmul(graph, layout, sequence, cut, op) &&
         buffers_needed(graph, layout, sequence, cut, position) <= max_buffers(layout) &&
         reads_directly(layout, sequence, cut, op);
}

bool requantizes(const Op& op) {
  const auto* elementwise = op.as<op::Elementwise>();
  return elementwise != nullptr &&
         (elementwise->function == Function::kRescale || elementwise->function == Function::kScaleDownTwice);
}

bool is_pointwise(const Graph& graph, const Op& op) {
  return op.as<op::Elementwise>() != nullptr || (op.as<op::Gather>() != nullptr && graph.is_constant(op.inputs[0]));
}

// A quantized layer is dozens of ops: those that subtract the zero point, a convolution or another anchor,
// requantization, and the activation's table. Cuts among them would multiply the fusions to search, and store wider
// values than the layer's result. Returns the end of the longest such run from `cut` that has one narrow result, or
// `cut` if there is none.
int end_of_quantized_layer(const Graph& graph, const Layout& layout, const Sequence& sequence, int cut) {
  const int limit = std::min(cut + kMaxOpsOfAQuantizedLayer, static_cast<int>(sequence.ops.size()));
  const bool begins_pointwise = is_pointwise(graph, graph.ops[sequence.ops[cut]]);
  // A look-up is no epilogue for the GEMM and GEMV strategies, so a matmul keeps a cut before it.
  const bool begins_with_matmul = graph.ops[sequence.ops[cut]].as<op::MatMul>() != nullptr;
  bool has_requantized = false;
  int end = cut;
  int buffers = 1;
  int last_reader = cut;  // Of the ops before `position`.
  for (int position = cut; position < limit; ++position) {
    const Op& op = graph.ops[sequence.ops[position]];
    if (position > cut) {
      const TensorId previous = graph.ops[sequence.ops[position - 1]].output;
      const bool is_step = is_pointwise(graph, op) && graph.shape(op.output) == graph.shape(previous);
      const bool is_conv_of_prologue = begins_pointwise && position - cut <= kMaxOpsOfAZeroPoint &&
                                       op.as<op::Conv>() != nullptr && op.inputs[0] == previous;
      if (begins_with_matmul && op.as<op::Gather>() != nullptr) break;
      if (!(is_step || is_conv_of_prologue) || !reads_directly(layout, sequence, cut, op)) break;
    }
    for (const TensorId id : op.inputs) {
      if (sequence.last_source[id] < cut) buffers += bindings_of(graph, layout, id);
    }
    if (buffers > max_buffers(layout) || !takes_epilogue(layout, op)) break;
    has_requantized |= requantizes(op);
    const bool is_narrow = byte_size(layout.locations[op.output].element) <= 2;
    if (has_requantized && is_narrow && last_reader <= position) end = position + 1;
    last_reader = std::max(last_reader, sequence.last_reader[op.output]);
  }
  return end;
}

int next_cut(const Graph& graph, const Layout& layout, const Sequence& sequence, int cut) {
  if (const int end = end_of_quantized_layer(graph, layout, sequence, cut); end > cut + 1) return end;
  int position = cut + 1;
  while (position < std::ssize(sequence.ops) && continues(graph, layout, sequence, cut, position)) ++position;
  return position;
}

}  // namespace

Sequence sequence_ops(const Graph& graph, const Layout& layout) {
  Sequence sequence{.ops = order_ops(graph, layout)};
  find_reach(graph, layout, sequence);
  sequence.cuts = {0};
  while (sequence.cuts.back() < std::ssize(sequence.ops))
    sequence.cuts.push_back(next_cut(graph, layout, sequence, sequence.cuts.back()));
  return sequence;
}

}  // namespace litefuse::compiler

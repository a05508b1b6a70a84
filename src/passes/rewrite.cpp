#include "passes/rewrite.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "reference/reference.h"

namespace litefuse::passes {

void rewrite_ops(Graph& graph, const std::function<std::optional<TensorId>(const Op&, const ProducerOf&)>& rule) {
  const std::vector<Op> ops = std::exchange(graph.ops, {});
  std::vector<const Op*> producers(graph.tensors.size());
  for (const Op& op : ops) producers[op.output] = &op;
  for (const Op& op : ops) {
    const std::optional<TensorId> result = rule(op, [&](TensorId id) { return producers[id]; });
    if (!result) {
      graph.ops.push_back(op);
      continue;
    }
    ensure(graph.ops.back().output == *result && graph.shape(*result) == graph.shape(op.output),
           "a pass changed a shape");
    graph.ops.back().output = op.output;
  }
}

TensorId fold(Graph& graph, op::Attributes attributes, std::vector<TensorId> constants) {
  std::vector<Bytes> values;
  values.reserve(constants.size());
  for (const TensorId id : constants) values.push_back(graph.tensors[id].constant.value_or(Bytes()));
  const TensorId result = graph.add_op(std::move(attributes), std::move(constants));
  graph.tensors[result].constant = reference::evaluate(graph, graph.ops.back(), values);
  graph.ops.pop_back();
  return result;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.tensors.size());
  for (const TensorId id : graph.outputs) ++uses[id];
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (uses[op->output] == 0) continue;
    for (const TensorId id : op->inputs) ++uses[id];
  }
  return uses;
}

bool applies(const Op* op, Function function) {
  const auto* elementwise = op == nullptr ? nullptr : op->as<op::Elementwise>();
  return elementwise != nullptr && elementwise->function == function;
}

bool is_reshape_or_transpose(const Op* op) {
  return op != nullptr && (op->as<op::Reshape>() != nullptr || op->as<op::Transpose>() != nullptr);
}

bool keeps_matrices(const Graph& graph, const Op* op) {
  if (op == nullptr || op->as<op::Reshape>() == nullptr) return false;
  const Shape& from = graph.shape(op->inputs[0]);
  const Shape& to = graph.shape(op->output);
  return from.size() >= 2 && to.size() >= 2 && std::equal(from.end() - 2, from.end(), to.end() - 2);
}

TensorId OpWriter::move_axis(TensorId x, int64_t from, int64_t to) const {
  std::vector<int64_t> order(graph->shape(x).size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return add(op::Transpose{order}, {x});
}

TensorId OpWriter::cut(TensorId x, int64_t axis, int64_t length, size_t rank) const {
  Shape shape = graph->shape(x);
  const int64_t extent = shape.end()[axis];
  if (extent % length != 0) {
    op::Pad pad{Shape(shape.size()), Shape(shape.size())};
    pad.after.end()[axis] = round_up(extent, length) - extent;
    x = add(pad, {x});
  }
  shape.insert(shape.begin(), rank - shape.size(), 1);
  shape.end()[axis] = length;
  shape.insert(shape.end() + axis, ceil_div(extent, length));
  return move_axis(reshape(x, shape), static_cast<int64_t>(rank) + axis, 0);
}

}  // namespace litefuse::passes

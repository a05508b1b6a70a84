#include "passes/rewrite.h"

#include <algorithm>
#include <map>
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
  // Readers are redirected only at the end, so that those among the added ops are included.
  std::map<TensorId, TensorId> replacements;
  const auto redirect = [&](TensorId& id) {
    for (auto found = replacements.find(id); found != replacements.end(); found = replacements.find(id))
      id = found->second;
  };
  for (const Op& op : ops) {
    const size_t ops_before = graph.ops.size();
    const bool is_empty = element_count(graph.shape(op.output)) == 0;
    const std::optional<TensorId> result =
        is_empty ? std::nullopt : rule(op, [&](TensorId id) { return producers.at(id); });
    if (!result) {
      graph.ops.push_back(op);
      continue;
    }
    const Tensor& made = graph.tensors[*result];
    ensure(*result != op.output && made.shape == graph.shape(op.output) && made.type == graph.tensors[op.output].type,
           "an op's replacement is its own result, or has another type or shape");
    if (graph.ops.size() > ops_before && graph.ops.back().output == *result) {
      // The old tensor is kept, since it knows its index in the model file.
      graph.ops.back().output = op.output;
      replacements[*result] = op.output;
    } else {
      replacements[op.output] = *result;
    }
  }
  for (Op& op : graph.ops) std::ranges::for_each(op.inputs, redirect);
  std::ranges::for_each(graph.outputs, redirect);
}

TensorId fold(Graph& graph, op::Attributes attributes, std::vector<TensorId> constants) {
  std::vector<Bytes> values;
  values.reserve(constants.size());
  for (const TensorId id : constants) values.push_back(graph.tensors[id].constant.value_or(Bytes()));
  const TensorId result = graph.add_op(std::move(attributes), std::move(constants));
  // Merged weights are not copied: they may be most of a large model.
  const auto* concat = graph.ops.back().as<op::Concat>();
  graph.tensors[result].constant = concat != nullptr && concat->axis == 0
                                       ? concatenate(std::move(values))
                                       : reference::evaluate(graph, graph.ops.back(), values);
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

bool is_view_of_an_input(const Graph& graph, TensorId id, const ProducerOf& producer_of) {
  for (const Op* op = producer_of(id); op != nullptr; op = producer_of(id)) {
    if (!is_reshape_or_transpose(op)) return false;
    id = op->inputs[0];
  }
  return std::ranges::count(graph.inputs, id) > 0;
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

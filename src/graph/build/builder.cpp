#include "graph/build/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "reference/reference.h"
#include "tensor/elements.h"

namespace litefuse {
namespace {

// Whether a valid op whose output has the shape of its first input gives that input back.
bool keeps_values(const Op& op) {
  if (const auto* transpose = op.as<op::Transpose>())
    return std::is_sorted(transpose->order.begin(), transpose->order.end());
  if (const auto* slice = op.as<op::Slice>()) {
    return std::all_of(slice->start.begin(), slice->start.end(), [](int64_t start) { return start == 0; });
  }
  return std::holds_alternative<op::Reshape>(op.attributes) || std::holds_alternative<op::Pad>(op.attributes) ||
         std::holds_alternative<op::Broadcast>(op.attributes) || std::holds_alternative<op::Concat>(op.attributes) ||
         std::holds_alternative<op::Reduce>(op.attributes);
}

}  // namespace

TensorId GraphBuilder::emit(op::Attributes attributes, std::vector<TensorId> operands) {
  check_interrupt();
  budget.check(graph);
  const bool is_reshape = std::holds_alternative<op::Reshape>(attributes);
  reshaped_from_.resize(graph.tensors.size(), -1);
  if (is_reshape && reshaped_from_[operands[0]] >= 0 &&
      (keeps_structure || std::get<op::Reshape>(attributes).shape != shape(operands[0]))) {
    operands[0] = reshaped_from_[operands[0]];
  }

  const TensorId output = graph.add_op(std::move(attributes), std::move(operands), origin);
  Op& op = graph.ops.back();
  // Empty tensors are constants that no op reads, so no kernel ever meets one.
  if (element_count(graph.shape(output)) == 0) {
    graph.tensors[output].constant.emplace();
    graph.ops.pop_back();
    return output;
  }
  const auto is_empty = [&](TensorId id) { return element_count(graph.shape(id)) == 0; };
  if (op.as<op::Concat>() != nullptr) std::erase_if(op.inputs, is_empty);
  const TensorId first = op.inputs[0];
  const bool updates_nothing = op.as<op::UpdateSlice>() != nullptr && is_empty(op.inputs[1]);
  const bool may_drop = !keeps_structure || graph.is_constant(first);
  if (graph.shape(output) == graph.shape(first) && ((may_drop && keeps_values(op)) || updates_nothing)) {
    graph.ops.pop_back();
    graph.tensors.pop_back();
    return first;
  }

  std::vector<Bytes> values;
  for (const TensorId id : op.inputs) {
    if (const std::optional<Bytes>& value = graph.tensors[id].constant) values.push_back(*value);
  }
  if (values.size() == op.inputs.size() && budget.allows_folding(graph, op)) {
    graph.tensors[output].constant = reference::evaluate(graph, op, values);
    graph.ops.pop_back();
  } else if (std::ranges::any_of(op.inputs, is_empty)) {
    reject("it makes {} from an empty tensor, which is not supported", to_string(shape(output)));
  } else if (is_reshape) {
    reshaped_from_.push_back(first);
  }
  return output;
}

TensorId GraphBuilder::scalar(ElementType element, double value) {
  return graph.add_constant(element, {}, one_element(element, value));
}

TensorId GraphBuilder::reduce(Reduction reduction, TensorId x, std::vector<int64_t> axes) {
  const ElementType element = type(x);
  return cast(emit(op::Reduce{reduction, std::move(axes)}, {byte_size(element) < 4 ? cast(x, ElementType::kI32) : x}),
              element);
}

void GraphBuilder::forbid(TensorId condition, const std::string& what) {
  if (element_count(shape(condition)) == 0) return;
  const TensorId row = reshape(cast(condition, ElementType::kI32), {1, element_count(shape(condition))});
  const TensorId flag = reduce(Reduction::kMax, row, {1});
  if (const std::optional<Bytes>& known = graph.tensors[flag].constant) {
    if (known->as<int32_t>()[0] != 0) reject("{}", what);
    return;
  }
  fault_flags_.push_back(flag);
  graph.faults.push_back(subject + ": " + what);
}

Graph GraphBuilder::finish(std::vector<TensorId> outputs) {
  graph.outputs = std::move(outputs);
  graph.outputs.insert(graph.outputs.end(), fault_flags_.begin(), fault_flags_.end());
  return std::move(graph);
}

TensorId GraphBuilder::slice(TensorId x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  op::Slice slice{std::vector<int64_t>(rank(x), 0), std::vector<int64_t>(rank(x), 1), shape(x)};
  slice.start[axis] = start;
  slice.step[axis] = step;
  slice.shape[axis] = count;
  return emit(std::move(slice), {x});
}

}  // namespace litefuse

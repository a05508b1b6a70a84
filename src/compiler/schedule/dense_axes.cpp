#include "compiler/schedule/dense_axes.h"

#include <algorithm>

#include "compiler/fusion/op_kinds.h"
#include "tensor/index_maps.h"

namespace litefuse::compiler {
namespace {

int last_long_axis(const Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

// Where an axis of the op's input lies in its output, or -1.
int follow_axis(const Graph& graph, const Op& op, TensorId input, int axis) {
  const Shape& from = graph.shape(input);
  const Shape& to = graph.shape(op.output);
  if (const auto* transpose = op.as<op::Transpose>()) {
    const auto position = std::ranges::find(transpose->order, axis < 0 ? last_long_axis(from) : axis);
    return static_cast<int>(position - transpose->order.begin());
  }
  if (axis < 0) return -1;
  if (op.as<op::Reshape>() != nullptr) {
    for (const AxisGroup& group : reshape_groups(from, to)) {
      if (static_cast<int>(group.from_end) == axis + 1) return static_cast<int>(group.to_end) - 1;
    }
    return -1;
  }
  const bool keeps_axes = is_view(op) || op.as<op::Elementwise>() != nullptr;
  return keeps_axes && from.size() == to.size() ? axis : -1;
}

}  // namespace

std::vector<int> find_dense_axes(const Graph& graph, const std::vector<Role>& roles) {
  std::vector<int> axes(graph.tensors.size(), -1);
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) {
      const int axis = follow_axis(graph, op, id, roles[id].shared ? -1 : axes[id]);
      if (axis >= 0 && axis < last_long_axis(graph.shape(op.output))) axes[op.output] = axis;
    }
  }
  return axes;
}

}  // namespace litefuse::compiler

#include "compiler/codegen/strided_view.h"

#include <algorithm>

#include "tensor/index_maps.h"

namespace litefuse::compiler {

std::optional<StridedView> reshape(const StridedView& view, const Shape& shape) {
  StridedView result{view.input, view.element, view.offset, shape, std::vector<int64_t>(shape.size())};
  for (const AxisGroup& group : reshape_groups(view.shape, shape)) {
    std::optional<int64_t> innermost;
    int64_t span = 1;
    for (size_t axis = group.from_end; axis-- > group.from_begin;) {
      if (view.shape[axis] == 1) continue;
      if (!innermost) innermost = view.strides[axis];
      if (view.strides[axis] != *innermost * span) return std::nullopt;
      span *= view.shape[axis];
    }
    int64_t stride = innermost.value_or(0);
    for (size_t axis = group.to_end; axis-- > group.to_begin; stride *= shape[axis]) result.strides[axis] = stride;
  }
  return result;
}

std::optional<StridedView> find_strided_view(const FusionGroup& group, TensorId id) {
  const Graph& graph = group.graph;
  const Shape& shape = graph.shape(id);
  const auto op = std::ranges::find(graph.ops, id, &Op::output);
  if (op == graph.ops.end()) {
    const StorageLocation& location = group.locations[id];
    if (graph.is_constant(id) || location.image || !location.embeddings.empty()) return std::nullopt;
    return StridedView{id, location.element, 0, shape, dense_strides(shape)};
  }
  const std::optional<StridedView> source = find_strided_view(group, op->inputs[0]);
  if (!source) return std::nullopt;
  if (op->as<op::Reshape>() != nullptr) return reshape(*source, shape);
  StridedView view{source->input, source->element, source->offset, shape, std::vector<int64_t>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (const auto* transpose = op->as<op::Transpose>()) {
      view.strides[axis] = source->strides[transpose->order[axis]];
    } else if (const auto* slice = op->as<op::Slice>()) {
      view.offset += slice->start[axis] * source->strides[axis];
      view.strides[axis] = slice->step[axis] * source->strides[axis];
    } else if (op->as<op::Broadcast>() == nullptr) {
      return std::nullopt;
    } else if (const size_t added = shape.size() - source->shape.size();
               axis >= added && source->shape[axis - added] > 1) {
      view.strides[axis] = source->strides[axis - added];
    }
  }
  return view;
}

std::optional<ir::TensorMap> tensor_map_of(const StridedView& view, ElementType element,
                                           const std::vector<size_t>& outer_axes) {
  constexpr size_t kMaxOuterAxes = 3;
  constexpr int64_t kAlignment = 16;
  const int64_t size = byte_size(element);
  ir::TensorMap map{.byte_offset = view.offset * size, .element = element, .extents = {view.shape.back()}};
  if (view.element != element || view.strides.back() != 1 || map.byte_offset % kAlignment != 0 ||
      outer_axes.size() > kMaxOuterAxes) {
    return std::nullopt;
  }
  std::vector<size_t> axes = outer_axes;
  axes.insert(axes.begin(), view.shape.size() - 2);
  for (const size_t axis : axes) {
    const int64_t stride = view.shape[axis] == 1 ? kAlignment : view.strides[axis] * size;
    if (stride <= 0 || stride % kAlignment != 0) return std::nullopt;
    map.extents.push_back(view.shape[axis]);
    map.byte_strides.push_back(stride);
  }
  return map;
}

}  // namespace litefuse::compiler

#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "ir/kernel.h"

// Views of a kernel's inputs that are an offset and strides, and so can be read by TMA.
namespace litefuse::compiler {

struct StridedView {
  TensorId input = -1;
  ElementType element = ElementType::kF32;
  int64_t offset = 0;  // In elements, as the strides are.
  Shape shape;
  std::vector<int64_t> strides;
};

// Nothing if the tensor is computed, padded or joined, or lies in an image.
std::optional<StridedView> find_strided_view(const FusionGroup& group, TensorId id);

// Nothing if that would join axes whose strides do not continue each other.
std::optional<StridedView> reshape(const StridedView& view, const Shape& shape);

// Over the last two axes and then `outer_axes`. Nothing if TMA cannot read that as `element`. The caller sets the
// parameter and the box.
std::optional<ir::TensorMap> tensor_map_of(const StridedView& view, ElementType element,
                                           const std::vector<size_t>& outer_axes);

}  // namespace litefuse::compiler

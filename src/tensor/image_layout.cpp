#include "tensor/image_layout.h"

#include "base/arithmetic.h"

namespace litefuse {

Shape in_texels(Shape shape) {
  shape.back() = ceil_div(shape.back(), kTexelLanes);
  return shape;
}

std::optional<ImageLayout> lay_out_image(Storage storage, const Shape& shape, ElementType element,
                                         const std::array<int64_t, 3>& max_extent) {
  if (storage == Storage::kSingleTexture2d && shape.back() > kTexelLanes) return std::nullopt;
  ImageLayout layout{.format = {storage, element}};
  const size_t slices = shape.size() - 1;
  if (storage == Storage::kImageBuffer) {
    for (size_t axis = 0; axis <= slices; ++axis) layout.axes[0].push_back(axis);
  } else {
    if (slices >= 1) layout.axes[0].push_back(slices - 1);
    if (slices >= 2) layout.axes[1].push_back(slices - 2);
    for (size_t axis = 0; axis + 2 < slices; ++axis) layout.axes[0].push_back(axis);
    layout.axes.at(image_rank(storage) - 1).push_back(slices);
  }
  const Shape texels = in_texels(shape);
  for (size_t i = 0; i < layout.axes.size(); ++i) {
    int64_t& extent = layout.format.extent.at(i);
    for (const size_t axis : layout.axes.at(i)) extent *= texels[axis];
    if (extent > max_extent.at(i) || extent == 0) return std::nullopt;
  }
  return layout;
}

std::vector<PackedAxis> texel_order(const ImageLayout& layout, const Shape& shape) {
  const size_t slices = shape.size() - 1;
  const Shape texels = in_texels(shape);
  std::vector<PackedAxis> order;
  for (size_t i = layout.axes.size(); i-- > 0;) {
    for (const size_t axis : layout.axes.at(i)) order.push_back({axis, axis == slices ? kTexelLanes : 1, texels[axis]});
  }
  order.push_back({slices, 1, kTexelLanes});
  return order;
}

}  // namespace litefuse

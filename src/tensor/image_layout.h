#pragma once

#include <array>
#include <optional>
#include <vector>

#include "tensor/packing.h"
#include "tensor/shape.h"
#include "tensor/storage.h"

namespace litefuse {

// How a tensor of any rank lies in an image. Its last axis is cut into slices of four, which are the texels, and
// each of the image's axes folds some of the tensor's together.
struct ImageLayout {
  ImageFormat format;
  // Outermost first. The tensor's last axis stands for its slices. Height and width are outermost where they can be,
  // so that a read beyond the tensor's edge is one beyond the image's.
  std::array<std::vector<size_t>, 3> axes;
};

// Gives nothing if the storage cannot hold such a tensor within these extents.
std::optional<ImageLayout> lay_out_image(Storage storage, const Shape& shape, ElementType element,
                                         const std::array<int64_t, 3>& max_extent);

// The order of the image's elements on the host.
std::vector<PackedAxis> texel_order(const ImageLayout& layout, const Shape& shape);

// The shape with its last axis counted in slices.
Shape in_texels(Shape shape);

}  // namespace litefuse

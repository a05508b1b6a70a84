#pragma once

#include <vector>

#include "kernels/accumulation.h"

// Max and average pooling in any number of spatial axes, and pooling with indices.
namespace litefuse::kernels {

// Over the part of each window that lies inside the image.
Accumulation pool(const Source& input, Reduction reduction, const std::vector<WindowAxis>& window);

// In these two, an index is a tap's position in its window, in row-major order, as a float32 or an int32.
// The first tap that holds each window's maximum.
Source index_of_maximum(const Source& image, const Shape& shape, const std::vector<WindowAxis>& window,
                        ElementType type);

// Puts each value at the tap that its index names, and zeros elsewhere. Where windows overlap, the last one wins.
Source unpooled(const Source& values, const Source& indices, const Shape& shape, const std::vector<WindowAxis>& window);

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

// An index is a tap's position in its window, in row-major order, as a float32 or an int32.
namespace litefuse::kernels {

// The first tap that holds each window's maximum.
Source index_of_maximum(const Source& image, const Shape& shape, const std::vector<WindowAxis>& window,
                        ElementType type);

// Puts each value at the tap that its index names, and zeros elsewhere. Where windows overlap, the last one wins.
Source unpooled(const Source& values, const Source& indices, const Shape& shape, const std::vector<WindowAxis>& window);

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

// The transforms around Winograd's matmuls. A thread must take a whole patch: all 36 points of the first, or an
// aligned 4x4 block of the second. The coefficients are then constants, and the sums along one axis are shared.
namespace litefuse::kernels {

Source winograd_input(const Source& image, const Shape& shape, const std::vector<WindowAxis>& window);
Source winograd_output(const Source& products, const Shape& shape);

}  // namespace litefuse::kernels

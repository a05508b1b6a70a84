#pragma once

#include <vector>

#include "kernels/contraction.h"

// Direct convolutions as implicit GEMMs, in any number of spatial axes.
namespace litefuse::kernels {

// Filters are [output channels, window..., input channels / groups].
Contraction convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t groups);
Contraction transposed_convolution(const Shape& filter, const std::vector<WindowAxis>& window);

}  // namespace litefuse::kernels

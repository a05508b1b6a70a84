#pragma once

#include <vector>

#include "kernels/contraction.h"

// Depthwise convolution: each output channel reads one input channel, so K is 1 and tensor cores are of no use. Its
// speed comes from the SIMT stage's register block. A thread takes a vector of channels at several pixels of a row,
// with the row's taps unrolled, and loads of equal addresses are one IR node. So a 3x3 filter at stride 1 or 2 reads
// each overlapping tap once, with no code for that size.
namespace litefuse::kernels {

// The filter is [channels * multiplier, window..., 1].
Contraction depthwise_convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t channels);

}  // namespace litefuse::kernels

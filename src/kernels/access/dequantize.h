#pragma once

#include "kernels/access/source.h"

// Sources that unpack quantized weights in registers, as they are loaded; see op::Dequantize.
namespace litefuse::kernels {

// The signed codes in int32 words, as floats. The last axis grows by 32 / bits.
Source unpacked(const Source& words, int64_t bits);

// The coordinates of the scale or zero point that the element `at` of a tensor of `shape` shares with its block.
Coords block_of(const Coords& at, const Shape& shape, const Shape& blocks);

Source less_zero_points(const Source& codes, const Source& zero_points);
Source scaled(const Source& codes, const Source& scales);

}  // namespace litefuse::kernels

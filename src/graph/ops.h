#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "tensor/element_type.h"
#include "tensor/operations.h"
#include "tensor/shape.h"

// The few general ops that every model is lowered to. Each has one output. Biases and activations are ops of their
// own, and softmax is written out as max, subtract, exp, sum and divide; the compiler fuses them again.
// Images are [batch, spatial axes..., channels], with one WindowAxis for each spatial axis.
namespace litefuse::op {

// Inputs broadcast as in NumPy.
struct Elementwise {
  Function function;
  ElementType type = ElementType::kF32;  // The result of a cast.
};

// Inputs: image, and filter [output channels, window..., input channels / groups].
// A depthwise convolution has as many groups as input channels.
struct Conv {
  std::vector<WindowAxis> window;
  int64_t groups = 1;
};

// Inputs as for Conv. Tap t of input i adds to output i * stride + t * dilation - pad_before; pad_after is unused.
struct TransposedConv {
  std::vector<WindowAxis> window;
  Shape output_size;  // Of the spatial axes.
};

// [..., M, K] times [..., K, N], or [..., N, K] when transposed. Ranks are at least 2, and leading axes broadcast.
struct MatMul {
  bool transpose_b = false;
};

// Reduces the part of each window that lies inside the image.
struct Pool {
  Reduction reduction;
  std::vector<WindowAxis> window;
};

// Reduced axes stay, with extent 1. `axes` ascend.
struct Reduce {
  Reduction reduction;
  std::vector<int64_t> axes;
};

// Of a [batch, height, width, channels] image.
struct Resize {
  Sampling sampling;
  Shape output_size;  // Height and width.
};

struct Reshape {
  Shape shape;
};

// Output axis i is input axis order[i].
struct Transpose {
  std::vector<int64_t> order;
};

// Output index i reads input index start + i * step, on each axis. Steps may be negative. The rank stays.
struct Slice {
  std::vector<int64_t> start;
  std::vector<int64_t> step;
  Shape shape;
};

struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  double value = 0;
};

struct Broadcast {
  Shape shape;
};

struct Concat {
  int64_t axis = 0;
};

// im2col along the last spatial axis: [..., W, C] becomes [..., W', size * C], with zeros
// for padding. Passes use it to give a convolution with very few input channels a larger K.
struct Unfold {
  WindowAxis window;
};

// For each window of a pool: the row-major index, within the window, of the first tap that holds the maximum.
struct PoolIndex {
  std::vector<WindowAxis> window;
  ElementType type = ElementType::kF32;  // Or int32.
};

// Inputs: values, and indices as PoolIndex gives them. Each value goes to the tap of its window that its index names,
// and all else is zero. Where windows overlap, the last one wins. pad_after is unused.
struct Unpool {
  std::vector<WindowAxis> window;
  Shape output_size;  // Of the spatial axes.
};

// The transforms around the matmuls of Winograd's F(4x4, 3x3); see tensor/winograd.h. The first takes the input and
// window of a 3x3 convolution to [36, batch, rows of patches, columns of patches, channels], and the second leads back.
struct WinogradInput {
  std::vector<WindowAxis> window;
};

struct WinogradOutput {
  Shape output_size;  // Height and width.
};

// Inputs: values, and int32 indices of the same rank, which replace the coordinate along `axis`. Along the
// other axes the two broadcast. An index out of range takes the nearest element; lowering reports it.
struct Gather {
  int64_t axis = 0;
};

using Attributes =
    std::variant<Elementwise, Conv, TransposedConv, MatMul, Pool, Reduce, Resize, Reshape, Transpose, Slice, Pad,
                 Broadcast, Concat, Unfold, PoolIndex, Unpool, WinogradInput, WinogradOutput, Gather>;

}  // namespace litefuse::op

#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "graph/traits.h"
#include "tensor/element_type.h"
#include "tensor/operations.h"
#include "tensor/shape.h"

namespace litefuse {
struct Graph;
}

// The few general ops that every model is lowered to. Each has one output. Biases and activations are ops of their
// own, and softmax is written out as max, subtract, exp, sum and divide; the compiler fuses them again.
// Images are [batch, spatial axes..., channels], with one WindowAxis for each spatial axis.
//
// Each op lists its traits, and visits the attributes that the shapes and types of its tensors do not imply. Graph
// dumps and kernel signatures are made from those. A new op also needs its shape in graph/infer.cpp, its reference, and
// a kernel: a case in compiler/codegen/expressions.cpp, or a strategy.
namespace litefuse::op {

// Inputs broadcast as in NumPy.
struct Elementwise {
  Function function;
  ElementType type = ElementType::kF32;  // The result of a cast.

  static constexpr Traits kTraits{
      .name = "elementwise", .inputs = kAnyCount, .types = Types::kSpecial, .range = ResultRange::kSpecial};
  void visit_attributes(auto& visit) const { visit("function", function); }
};

// Inputs: image, and filter [output channels, window..., input channels / groups].
// A depthwise convolution has as many groups as input channels.
struct Conv {
  std::vector<WindowAxis> window;
  int64_t groups = 1;

  static constexpr Traits kTraits{.name = "conv",
                                  .form = Form::kAnchor,
                                  .inputs = 2,
                                  .range = ResultRange::kSpecial,
                                  .is_contraction = true,
                                  .on_images = true};
  void visit_attributes(auto& visit) const {
    visit("window", window);
    visit("groups", groups);
  }
};

// Inputs as for Conv. Tap t of input i adds to output i * stride + t * dilation - pad_before; pad_after is unused.
struct TransposedConv {
  std::vector<WindowAxis> window;
  Shape output_size;  // Of the spatial axes.

  static constexpr Traits kTraits{.name = "transposed_conv",
                                  .form = Form::kAnchor,
                                  .inputs = 2,
                                  .range = ResultRange::kSpecial,
                                  .is_contraction = true,
                                  .on_images = true};
  void visit_attributes(auto& visit) const { visit("window", window); }
};

// [..., M, K] times [..., K, N], or [..., N, K] when transposed. Ranks are at least 2, and leading axes broadcast.
struct MatMul {
  bool transpose_b = false;

  static constexpr Traits kTraits{
      .name = "matmul", .form = Form::kAnchor, .inputs = 2, .range = ResultRange::kSpecial, .is_contraction = true};
  void visit_attributes(auto& visit) const { visit("transpose_b", transpose_b); }
};

// Reduces the part of each window that lies inside the image.
struct Pool {
  Reduction reduction;
  std::vector<WindowAxis> window;

  static constexpr Traits kTraits{
      .name = "pool", .form = Form::kAnchor, .range = ResultRange::kSpecial, .on_images = true};
  void visit_attributes(auto& visit) const {
    visit("reduction", reduction);
    visit("window", window);
  }
};

// Reduced axes stay, with extent 1. `axes` ascend.
struct Reduce {
  Reduction reduction;
  std::vector<int64_t> axes;

  static constexpr Traits kTraits{
      .name = "reduce", .form = Form::kAnchor, .types = Types::kSpecial, .range = ResultRange::kSpecial};
  void visit_attributes(auto& visit) const {
    visit("reduction", reduction);
    visit("axes", axes);
  }
};

// Of a [batch, height, width, channels] image.
struct Resize {
  Sampling sampling;
  Shape output_size;  // Height and width.

  static constexpr Traits kTraits{.name = "resize", .on_images = true};
  void visit_attributes(auto& visit) const { visit("sampling", sampling); }
};

struct Reshape {
  Shape shape;

  static constexpr Traits kTraits{.name = "reshape", .form = Form::kView, .types = Types::kAnyOne};
  void visit_attributes(auto& /*visit*/) const {}
};

// Output axis i is input axis order[i].
struct Transpose {
  std::vector<int64_t> order;

  static constexpr Traits kTraits{.name = "transpose", .form = Form::kView, .types = Types::kAnyOne};
  void visit_attributes(auto& visit) const { visit("order", order); }
};

// Output index i reads input index start + i * step, on each axis. Steps may be negative. The rank stays.
struct Slice {
  std::vector<int64_t> start;
  std::vector<int64_t> step;
  Shape shape;

  static constexpr Traits kTraits{.name = "slice", .form = Form::kView, .types = Types::kAnyOne};
  void visit_attributes(auto& visit) const {
    visit("start", start);
    visit("step", step);
  }
};

struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  double value = 0;

  static constexpr Traits kTraits{.name = "pad", .form = Form::kView, .types = Types::kAnyOne};
  void visit_attributes(auto& visit) const {
    visit("before", before);
    visit("value", value);
  }
};

struct Broadcast {
  Shape shape;

  static constexpr Traits kTraits{.name = "broadcast", .form = Form::kView, .types = Types::kAnyOne};
  void visit_attributes(auto& /*visit*/) const {}
};

struct Concat {
  int64_t axis = 0;

  static constexpr Traits kTraits{.name = "concat", .form = Form::kView, .inputs = kAnyCount, .types = Types::kAnyOne};
  void visit_attributes(auto& visit) const { visit("axis", axis); }
};

// im2col along the last spatial axis: [..., W, C] becomes [..., W', size * C], with zeros
// for padding. Passes use it to give a convolution with very few input channels a larger K.
struct Unfold {
  WindowAxis window;

  static constexpr Traits kTraits{.name = "unfold", .form = Form::kView};
  void visit_attributes(auto& visit) const { visit("window", window); }
};

// For each window of a pool: the row-major index, within the window, of the first tap that holds the maximum.
struct PoolIndex {
  std::vector<WindowAxis> window;
  ElementType type = ElementType::kF32;  // Or int32.

  static constexpr Traits kTraits{
      .name = "pool_index", .types = Types::kSpecial, .range = ResultRange::kFloat32, .on_images = true};
  void visit_attributes(auto& visit) const { visit("window", window); }
};

// Inputs: values, and indices as PoolIndex gives them. Each value goes to the tap of its window that its index names,
// and all else is zero. Where windows overlap, the last one wins. pad_after is unused.
struct Unpool {
  std::vector<WindowAxis> window;
  Shape output_size;  // Of the spatial axes.

  static constexpr Traits kTraits{
      .name = "unpool", .inputs = 2, .types = Types::kSpecial, .range = ResultRange::kOfFirstInput, .on_images = true};
  void visit_attributes(auto& visit) const { visit("window", window); }
};

// The transforms around the matmuls of Winograd's F(4x4, 3x3); see tensor/winograd.h. The first takes the input and
// window of a 3x3 convolution to [36, batch, rows of patches, columns of patches, channels], and the second leads back.
// The second subtracts large results from each other, so what lies between them stays in float32.
struct WinogradInput {
  std::vector<WindowAxis> window;

  static constexpr Traits kTraits{.name = "winograd_input", .form = Form::kAnchor, .range = ResultRange::kFloat32};
  void visit_attributes(auto& visit) const { visit("window", window); }
};

struct WinogradOutput {
  Shape output_size;  // Height and width.

  static constexpr Traits kTraits{.name = "winograd_output", .form = Form::kAnchor, .range = ResultRange::kFp16};
  void visit_attributes(auto& /*visit*/) const {}
};

// Inputs: values, and int32 indices of the same rank, which replace the coordinate along `axis`. Along the
// other axes the two broadcast. An index out of range takes the nearest element; lowering reports it.
struct Gather {
  int64_t axis = 0;

  static constexpr Traits kTraits{
      .name = "gather", .inputs = 2, .types = Types::kSpecial, .range = ResultRange::kOfFirstInput};
  void visit_attributes(auto& visit) const { visit("axis", axis); }
};

// Unpacks quantized weights: (code - zero point) * scale, in float32. The inputs are
// - int32 words [..., K * bits / 32], which hold signed codes from their low bits up;
// - optionally, float32 scales, of the same rank. Each extent divides the result's, and a block of that ratio shares
// one;
// - optionally after them, float32 zero points of the same shape.
// It is a view, so the weights stay packed in device memory.
struct Dequantize {
  int64_t bits = 8;  // 2, 4 or 8.

  static constexpr Traits kTraits{.name = "dequantize",
                                  .form = Form::kView,
                                  .inputs = kAnyCount,
                                  .types = Types::kSpecial,
                                  .range = ResultRange::kSpecial};
  void visit_attributes(auto& visit) const { visit("bits", bits); }
};

// The values of a uint8 tensor as float32. Unlike a cast it is a view, so they stay bytes in device memory. Only passes
// make it, after batching.
struct Widen {
  static constexpr Traits kTraits{
      .name = "widen", .form = Form::kView, .types = Types::kSpecial, .range = ResultRange::kFp16};
  void visit_attributes(auto& /*visit*/) const {}
};

// Inputs: a tensor, an update of the same rank, and the int32 coordinates [rank] at which the update replaces a part of
// the tensor. They are clamped so that the update fits. With CompileOptions::aliases it works in place.
struct UpdateSlice {
  static constexpr Traits kTraits{.name = "update_slice", .inputs = 3, .types = Types::kSpecial};
  void visit_attributes(auto& /*visit*/) const {}
};

// An elementwise op on attention scores, with a float result.
struct ScoreStep {
  Function function;
  std::vector<int> arguments;  // Each is an input of the op, or kScore.

  static constexpr int kScore = -1;  // The running score.
};

// softmax(scale * steps(Q K^T)) V, of shape [..., M, Dv]. The inputs have one rank, and their leading axes broadcast:
// - queries [..., M, D];
// - keys [..., N, D], or [..., D, N] without `transpose_keys`;
// - values [..., N, Dv], or [..., Dv, N] with `transpose_values`;
// - the other operands of the steps, of any type, which broadcast to the scores [..., M, N].
// Only passes make it, after batching. graph/attention.h has its decomposition.
struct Attention {
  bool transpose_keys = true;
  bool transpose_values = false;
  std::vector<ScoreStep> steps;
  float scale = 1;
  // The last input is then one int32, at least 1. From that key on all weights are zero, so a kernel may stop there.
  bool has_key_limit = false;

  // Added to any score below 1e22 in magnitude, such a mask gives itself.
  static constexpr float kAbsorbingMask = -1e30F;
  static constexpr Traits kTraits{.name = "attention",
                                  .form = Form::kAnchor,
                                  .inputs = kAnyCount,
                                  .types = Types::kSpecial,
                                  .range = ResultRange::kFp16};
  void visit_attributes(auto& visit) const {
    visit("transpose_keys", transpose_keys);
    visit("transpose_values", transpose_values);
    visit("steps", steps);
    visit("scale", double{scale});
    visit("has_key_limit", has_key_limit);
  }
};

// Split-key attention before its merge: [..., M, parts, Dv + 2], with the inputs of Attention. For each part of
// `part_length` keys it has the sums of exp(score - maximum) * V, then that maximum, then the sum of the exponentials.
// The maximum is at least the lowest finite float, so a part whose scores are all -infinity has sums of zero.
struct PartialAttention {
  Attention attention;
  int64_t part_length = 1;

  static constexpr Traits kTraits{.name = "partial_attention",
                                  .form = Form::kAnchor,
                                  .inputs = kAnyCount,
                                  .types = Types::kSpecial,
                                  .range = ResultRange::kFloat32};
  void visit_attributes(auto& visit) const {
    attention.visit_attributes(visit);
    visit("part_length", part_length);
  }
};

// Applies a cell to each time step of each row of a batch in turn. Inputs:
// - a sequence [batch, time, width];
// - the initial value of each part of the state, [batch, its width], in float32 or integers that float32 holds;
// - operands, such as weights, for all rows and steps; and optionally, an int32 [1]: how many steps are needed at all.
// The cell takes all but that, with one row of one step of the first kinds, as [1, width], and gives the new state.
// The result is float32 [batch, time, total width]: the parts of the state after each step, side by side.
struct Recurrence {
  std::shared_ptr<const Graph> cell;
  int states = 1;            // The parts of the state.
  bool is_reversed = false;  // Time runs from the last step to the first.

  static constexpr Traits kTraits{.name = "recurrence",
                                  .form = Form::kAnchor,
                                  .inputs = kAnyCount,
                                  .types = Types::kSpecial,
                                  .range = ResultRange::kFloat32};
  void visit_attributes(auto& visit) const {
    visit("reversed", is_reversed);
    visit("cell", *cell);
  }
};

using Attributes = std::variant<Elementwise, Conv, TransposedConv, MatMul, Pool, Reduce, Resize, Reshape, Transpose,
                                Slice, Pad, Broadcast, Concat, Unfold, PoolIndex, Unpool, WinogradInput, WinogradOutput,
                                Gather, Dequantize, Widen, UpdateSlice, Attention, PartialAttention, Recurrence>;

inline const Traits& traits_of(const Attributes& attributes) {
  return std::visit([](const auto& op) -> const Traits& { return op.kTraits; }, attributes);
}

}  // namespace litefuse::op

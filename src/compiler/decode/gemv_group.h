#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/fusion_group.h"

namespace litefuse::compiler {

// The result's column j needs column j + `offset` of this matmul.
struct GemvStream {
  int matmul = -1;  // An op.
  int64_t offset = 0;
  int dequantize = -1;  // The op that makes its weights, if the kernel can apply their scales to sums.

  auto operator<=>(const GemvStream&) const = default;
};

// A fusion group seen as a GEMV. Its prologue is expressions and reductions of rows, as in a norm. Then come matmuls of
// one input with large weights, and an epilogue of elementwise ops and slices of columns, as in a gated activation.
struct GemvGroup {
  TensorId input = -1;
  int64_t rows = 1;
  int64_t k = 1;
  int64_t n = 1;
  int64_t vector = 1;  // Weights in one load.
  std::vector<GemvStream> streams;
  std::vector<int> reductions;    // Ops.
  std::vector<bool> in_epilogue;  // For each tensor: whether it follows from a matmul.

  bool has_block_scales = false;
  int64_t code_bits = 0;    // Other than 0, all weights are codes of at most so many bits, and the input may be fp16.
  double weight_bytes = 0;  // Of all streams, with their scales.
  double unpack_instructions = 0;   // For one weight.
  double input_instructions = 0;    // For one element.
  double reduced_instructions = 0;  // For all reductions.
};

// Whether the op multiplies few rows by large weights of [N, K].
bool is_gemv(const FusionGroup& group, const Op& op);

std::optional<GemvGroup> match_gemv(const FusionGroup& group);

}  // namespace litefuse::compiler

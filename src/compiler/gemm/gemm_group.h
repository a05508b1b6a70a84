#pragma once

#include <optional>
#include <vector>

#include "compiler/codegen/strided_view.h"
#include "compiler/schedule/stages.h"
#include "kernels/gemm/gemm_config.h"

namespace litefuse::compiler {

// How the batches of a GEMM map to the axes of the result.
enum class GemmBatches : uint8_t {
  kNone,         // The rows are all axes but the last.
  kLeadingAxes,  // A matmul whose right operand has leading axes too.
  kGroups,       // A grouped convolution: each group has its own run of the last axis.
};

struct GemmOperandSource {
  TensorId tensor = -1;
  AccessCost cost;
  bool is_aligned = false;          // Along its rows in memory, in vectors of 16 bytes of fp16.
  std::optional<StridedView> view;  // As [batches, rows in memory, their length].
};

// A fusion group seen as a GEMM: one matmul or convolution, views and perhaps a norm before it, and an elementwise
// epilogue.
struct GemmGroup {
  int op = -1;
  kernels::GemmSize size;
  GemmBatches batches = GemmBatches::kNone;
  GemmOperandSource left;
  GemmOperandSource right;
  std::optional<StridedView> left_words;  // With `takes_bytes`: the left operand in its own shape.
  bool right_is_transposed = false;       // It is [K, N].
  bool right_is_weights = false;          // A constant of the group, with no batches, which may be packed in any order.
  bool left_is_scattered = false;         // Neighbours along K lie apart in memory.
  // The operands are uint8 and int8. K and the operands' tensors and views then count int32 words of four bytes.
  bool takes_bytes = false;
  bool takes_fp16 = false;               // Both operands may be rounded to it.
  std::optional<kernels::RowNorm> norm;  // The left operand is then the norm's input.
  // Where the right operand is quantized weights of [N, K]: the op that unpacks them, and the bits of a code.
  int dequantize = -1;
  int64_t code_bits = 0;
  bool scales_columns = false;  // They have one scale for each column, which the epilogue applies.
  AccessCost epilogue;
  double activation_bytes = 0;
  std::vector<ElementType> elements;  // For each constant, as the group stores it.
};

// Whether the group begins with the ops that passes::fold_norms leaves before a matmul.
bool has_norm_prologue(const FusionGroup& group);

std::optional<GemmGroup> match_gemm(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

#pragma once

#include <optional>

#include "kernels/gemm/main_loop.h"
#include "kernels/gemm/mma_kind.h"
#include "target/target.h"

// All that shapes a GEMM kernel but its operands: the planner costs this, and the generator follows it.
namespace litefuse::kernels {

// `batches` products of [m, k] by [k, n].
struct GemmSize {
  int64_t batches = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
};

// Each row of the result is divided by the root of `epsilon` plus the variance of that row of the left operand, or
// without `centers` its mean square.
struct RowNorm {
  bool centers = true;
  float epsilon = 0;
};

struct GemmConfig {
  GemmSize size;
  MmaKind mma = MmaKind::kSimt;
  MmaShape fragment;  // For kCooperative.
  int subgroup_size = 0;
  TileFormat left;
  TileFormat right;
  // The consumers form a grid of teams over the tile. A team is a warpgroup, a subgroup or a thread, as `mma` needs.
  int64_t team_columns = 1;
  int64_t interleave = 1;  // See interleaved_column.
  GatherOrder right_order;
  int split_k = 1;  // Workgroups of a cluster that share one tile, which is then their only one.
  int64_t workgroups = 1;
  Pipeline pipeline;
  std::optional<RowNorm> norm;   // For kWgmma without split-K.
  int early_load_registers = 0;  // For what the epilogue reads, if that is to be loaded before the main loop.

  // The tiles hold int32 words of four uint8 values on the left and four int8 values on the right, and K counts words.
  bool takes_bytes() const { return left.element == ElementType::kI32; }
  int threads() const;
  int team_threads() const;
  int64_t team_rows() const { return pipeline.consumers / team_threads() / team_columns; }
  int64_t right_parts() const { return mma == MmaKind::kWgmmaTf32x3 ? 2 : 1; }
  int64_t row_tiles() const;  // In whole clusters, where those share the right operand.
  int64_t column_tiles() const;
  int64_t tiles() const { return size.batches * row_tiles() * column_tiles(); }
  int64_t k_tiles() const;

  // Shared memory holds the stages, the scratch, and the mbarriers.
  int64_t stage_bytes() const { return left.bytes() + right_parts() * right.bytes(); }
  int64_t scratch_offset() const;
  int64_t scratch_width() const;  // Columns that pass through a subgroup's scratch at once, for kCooperative.
  int64_t mbarriers_offset() const;
  int64_t shared_bytes() const;
};

}  // namespace litefuse::kernels

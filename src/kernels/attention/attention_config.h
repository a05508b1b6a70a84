#pragma once

#include <array>

#include "kernels/gemm/gemm_config.h"

namespace litefuse::kernels {

// All that shapes a flash attention kernel but its operands. A workgroup takes one tile of the queries of one head.
// Its consumers form teams, as `mma` needs: warpgroups, subgroups, or a few plain threads that divide a head's
// channels. Teams take different queries or, where those are few, different keys.
struct AttentionConfig {
  Shape batch;  // All axes before the queries.
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t value_size = 1;

  MmaKind mma = MmaKind::kSimt;
  MmaShape fragment;  // For kCooperative.
  int team_threads = 1;
  int64_t team_queries = 1;
  int64_t query_teams = 1;
  int64_t key_splits = 1;
  int64_t block_keys = 1;  // That a team scores at once.
  TileFormat key_tile;     // A stage's keys by the padded head size.
  TileFormat value_tile;   // The padded value size by a stage's keys.
  // For kWgmmaTf32x3, whose tiles are never transposed: whether the keys and the values lie otherwise in memory.
  std::array<bool, 2> transposes = {};
  Pipeline pipeline;

  int threads() const;
  int64_t tile_queries() const { return team_queries * query_teams; }
  int64_t workgroups() const;
  int64_t blocks_in_stage() const { return key_tile.outer / key_splits / block_keys; }

  // Shared memory holds the stages, the scratch of kCooperative or the queries of kWgmmaTf32x3, and the mbarriers. The
  // splits' merge takes it all again.
  int64_t parts() const { return mma == MmaKind::kWgmmaTf32x3 ? 2 : 1; }  // A tile of low parts follows each tile.
  int64_t stage_bytes() const { return parts() * (key_tile.bytes() + value_tile.bytes()); }
  // The workgroup's for kWgmmaTf32x3, and a team's for kCooperative.
  TileFormat query_tile() const {
    return {key_tile.element, parts() > 1 ? tile_queries() : team_queries, key_tile.k, key_tile.layout};
  }
  TileFormat probability_tile() const { return {ElementType::kF16, team_queries, block_keys}; }
  int64_t scratch_offset() const { return pipeline.stages * stage_bytes(); }
  int64_t scratch_width() const;
  int64_t team_scratch_bytes() const;
  int64_t mbarriers_offset() const;
  int64_t shared_bytes() const;
};

}  // namespace litefuse::kernels

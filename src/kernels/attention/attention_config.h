#pragma once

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
  Pipeline pipeline;

  int threads() const;
  int64_t tile_queries() const { return team_queries * query_teams; }
  int64_t workgroups() const;
  int64_t blocks_in_stage() const { return key_tile.outer / key_splits / block_keys; }

  // Shared memory holds the stages, what kCooperative needs for queries and scores, and the mbarriers. The splits'
  // merge takes it all again.
  int64_t stage_bytes() const { return key_tile.bytes() + value_tile.bytes(); }
  TileFormat query_tile() const { return {ElementType::kF16, tile_queries(), key_tile.k}; }
  TileFormat probability_tile() const { return {ElementType::kF16, team_queries, block_keys}; }
  int64_t queries_offset() const { return pipeline.stages * stage_bytes(); }
  int64_t scratch_offset() const { return queries_offset() + query_tile().bytes(); }
  int64_t scratch_width() const;
  int64_t team_scratch_bytes() const;
  int64_t mbarriers_offset() const;
  int64_t shared_bytes() const;
};

}  // namespace litefuse::kernels

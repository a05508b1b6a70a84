#include "kernels/attention/attention_config.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/wgmma.h"
#include "kernels/gemm/cooperative_block.h"

namespace litefuse::kernels {

int AttentionConfig::threads() const {
  return pipeline.consumers + (pipeline.has_producer ? ir::kWarpgroupThreads : 0);
}

int64_t AttentionConfig::workgroups() const { return element_count(batch) * ceil_div(queries, tile_queries()); }

int64_t AttentionConfig::scratch_width() const { return std::gcd(std::gcd(block_keys, value_tile.outer), int64_t{32}); }

int64_t AttentionConfig::team_scratch_bytes() const {
  return std::max({4 * CooperativeBlock::scratch_floats(fragment, scratch_width()), probability_tile().bytes(),
                   query_tile().bytes()});
}

int64_t AttentionConfig::mbarriers_offset() const {
  int64_t end = scratch_offset();
  if (mma == MmaKind::kCooperative) end += query_teams * key_splits * team_scratch_bytes();
  if (mma == MmaKind::kWgmmaTf32x3) end += parts() * query_tile().bytes();
  // Each thread of one split hands over its outputs, and a maximum and a sum for each of its rows.
  constexpr int64_t kMaxRowsInThread = 4;
  const int64_t merged = tile_queries() * value_tile.outer + 2 * kMaxRowsInThread * query_teams * team_threads;
  return std::max(end, key_splits > 1 ? round_up(4 * merged, int64_t{16}) : 0);
}

int64_t AttentionConfig::shared_bytes() const {
  return round_up(mbarriers_offset() + (pipeline.has_producer ? pipeline.mbarrier_bytes() : 0), int64_t{16});
}

}  // namespace litefuse::kernels

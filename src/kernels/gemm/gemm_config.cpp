#include "kernels/gemm/gemm_config.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/wgmma.h"
#include "kernels/gemm/cooperative_block.h"

namespace litefuse::kernels {
namespace {

int64_t scratch_bytes(const GemmConfig& config) {
  if (config.split_k > 1) return config.left.outer * (config.right.outer + 4) * 4;
  if (config.mma != MmaKind::kCooperative) return 0;
  return config.pipeline.consumers / config.subgroup_size * 4 *
         CooperativeBlock::scratch_floats(config.fragment, config.scratch_width());
}

}  // namespace

int GemmConfig::threads() const { return pipeline.consumers + (pipeline.has_producer ? ir::kWarpgroupThreads : 0); }

int GemmConfig::team_threads() const {
  if (is_wgmma(mma)) return ir::kWarpgroupThreads;
  return mma == MmaKind::kSimt ? 1 : subgroup_size;
}

int64_t GemmConfig::row_tiles() const {
  return round_up(ceil_div(size.m, left.outer), pipeline.multicasts ? pipeline.cluster : 1);
}

int64_t GemmConfig::column_tiles() const { return ceil_div(size.n, right.outer); }
int64_t GemmConfig::k_tiles() const { return ceil_div(size.k, left.k); }

// A workgroup with a single tile has done with its stages by the time of the epilogue.
int64_t GemmConfig::scratch_offset() const {
  return mma == MmaKind::kCooperative && pipeline.iterations == 1 ? 0 : pipeline.stages * stage_bytes();
}

int64_t GemmConfig::scratch_width() const { return std::gcd(right.outer / team_columns, int64_t{32}); }

int64_t GemmConfig::mbarriers_offset() const {
  return std::max(pipeline.stages * stage_bytes(), scratch_offset() + scratch_bytes(*this));
}

int64_t GemmConfig::shared_bytes() const {
  // One more mbarrier serves split-K.
  const int64_t mbarriers = is_wgmma(mma) ? pipeline.mbarrier_bytes() + ir::kMbarrierBytes : 0;
  return round_up(mbarriers_offset() + mbarriers, int64_t{16});
}

}  // namespace litefuse::kernels

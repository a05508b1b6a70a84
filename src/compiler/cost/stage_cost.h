#pragma once

#include <cstdint>

#include "compiler/cost/cost.h"
#include "compiler/schedule/stage_geometry.h"
#include "kernels/stages/mma_stage.h"

// The work of one stage of a tile kernel, for one division among threads.
namespace litefuse::compiler {

struct StageEstimate {
  Work work;
  int64_t unroll = 1;
  int64_t accumulators = 0;   // In each thread.
  int64_t iterations = 0;     // Of all loops of a thread, at most.
  int64_t scratch_parts = 0;  // Of a split that merges through shared memory.
};

// A stage with no anchor. `side_by_side` threads read along the dense axis of a transposed tensor, if there is one.
StageEstimate estimate_map(const StageGeometry& geometry, int64_t lanes, int64_t side_by_side);
StageEstimate estimate_winograd_transform(const StageGeometry& geometry, const Shape& block);
StageEstimate estimate_simt(const StageGeometry& geometry, const ReductionLoop& loop, const ThreadBlock& block);
StageEstimate estimate_mma(const StageGeometry& geometry, const ReductionLoop& loop,
                           const kernels::MmaSchedule& schedule);

}  // namespace litefuse::compiler

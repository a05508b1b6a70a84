#pragma once

#include "compiler/cost/cost.h"
#include "compiler/schedule/stage_geometry.h"
#include "compiler/schedule/stages.h"
#include "kernels/stages/mma_stage.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::compiler {

// How a stage divides its box among threads.
struct StagePlan {
  kernels::SimtSchedule threads;
  kernels::MmaSchedule matrix;  // Replaces `threads` in a stage on tensor cores.
  int64_t scratch_parts = 0;    // Copies of the box, in float, through which a split is merged.
  int64_t scratch_pitch = 0;
  int64_t scratch_bytes = 0;
  int64_t accumulators = 0;  // In each thread.
  int64_t iterations = 0;    // Of all loops of a thread, at most.
  Work work;
};

// The cheapest plan for computing a box of the given extents.
StagePlan plan_stage(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box);

}  // namespace litefuse::compiler

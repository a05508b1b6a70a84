#pragma once

#include "compiler/cost.h"
#include "compiler/group.h"
#include "compiler/regions.h"
#include "compiler/schedule.h"
#include "compiler/stages.h"
#include "kernels/matrix_stage.h"
#include "kernels/thread_stage.h"

namespace litefuse::compiler {

// How a stage divides its box among threads.
struct StagePlan {
  kernels::ThreadSchedule threads;
  kernels::MatrixSchedule matrix;  // Instead, for a stage on matrix units.
  int64_t scratch_parts = 0;       // Copies of the box, in float, through which a split is merged.
  int64_t scratch_pitch = 0;
  int64_t scratch_bytes = 0;
  int64_t accumulators = 0;  // In each thread.
  int64_t iterations = 0;    // Of all loops of a thread, at most.
  Work work;
};

struct StageSetting {
  const Group& group;
  const Target& target;
  const Schedule& schedule;
  const Work& prices;
  Occupancy occupancy;
  int64_t scratch_limit = 0;  // In bytes.
  const Regions& regions;
};

// The cheapest plan for computing a box of the given extents.
StagePlan plan_stage(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box);

}  // namespace litefuse::compiler

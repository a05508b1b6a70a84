#pragma once

#include "compiler/schedule/kernel_plan.h"

namespace litefuse::compiler {

// Adds the bytes of global memory that a compute unit reads and writes to the plan's work.
void count_traffic(const FusionGroup& group, const Target& target, KernelPlan& plan, const Occupancy& occupancy);

}  // namespace litefuse::compiler

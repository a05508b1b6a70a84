#pragma once

#include <vector>

#include "compiler/kernel_plan.h"
#include "kernels/pipeline.h"

// Plans for groups that are one large product with constant weights; see kernels/pipeline.h.
namespace litefuse::compiler {

// All that are worth pricing.
std::vector<Schedule> pipeline_schedules(const Group& group, const Target& target);

// `stages` must be one product that may run on matrix units, with nothing in shared memory.
std::optional<KernelPlan> plan_pipeline(const Group& group, const Target& target, const Stages& stages,
                                        const Schedule& schedule);

kernels::PipelineSchedule pipeline_of(const KernelPlan& plan);

}  // namespace litefuse::compiler

#pragma once

#include <vector>

#include "compiler/schedule/kernel_plan.h"
#include "kernels/gemm_sm90.h"

// Plans for groups that are one large product with constant weights; see kernels/gemm_sm90.h.
namespace litefuse::compiler {

// All that are worth pricing.
std::vector<Schedule> gemm_schedules(const FusionGroup& group, const Target& target);

// `stages` must be one product that may run on matrix units, with nothing in shared memory.
std::optional<KernelPlan> plan_gemm(const FusionGroup& group, const Target& target, const Stages& stages,
                                    const Schedule& schedule);

kernels::GemmSchedule gemm_schedule_of(const KernelPlan& plan);

}  // namespace litefuse::compiler

#pragma once

#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/kernel_plan.h"
#include "ir/kernel.h"
#include "target/target.h"

namespace litefuse::compiler {

// The kernel's parameters are the group's inputs, its outputs, the block of constants if there is one, and the
// constants that are images. It brings `next_bytes` beyond its block into the cache, for the next kernel.
ir::Kernel generate_kernel(const FusionGroup& group, const KernelPlan& plan, const Target& target,
                           int64_t next_bytes = 0);

// Fills `plan.constants.bytes` bytes.
void pack_constants(const FusionGroup& group, const KernelPlan& plan, std::byte* block);

}  // namespace litefuse::compiler

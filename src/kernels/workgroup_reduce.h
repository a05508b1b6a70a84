#pragma once

#include <span>

#include "kernels/access/source.h"

namespace litefuse::kernels {

// The shared memory that `workgroup_reduce` needs for `count` values. `subgroup_size` is 0 where there are no shuffles.
int64_t workgroup_reduce_bytes(int64_t count, int threads, int subgroup_size);

// Reduces each float over all threads, and gives every thread the results. It includes a barrier. The threads must be a
// multiple of 32 and of the subgroup, and the memory at `shared_offset` must be this call's own.
Values workgroup_reduce(KernelBuilder& k, std::span<const Reduction> reductions, Values values, int64_t shared_offset,
                        int subgroup_size);

// Sums over `team` neighbouring lanes, a power of two. The whole subgroup must call it.
Value team_sum(KernelBuilder& k, Value value, int64_t team);

}  // namespace litefuse::kernels

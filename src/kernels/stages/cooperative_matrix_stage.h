#pragma once

#include "kernels/stages/mma_stage.h"

// An implicit GEMM on tensor cores whose fragment layout is opaque, as in Vulkan and Metal. Fragments are loaded from
// evenly spaced rows, and results reach the epilogue through shared memory.
namespace litefuse::kernels {

// The order in which `opaque_packed_right` reads constant weights.
std::vector<PackedAxis> opaque_fragment_order(const Shape& weights, const WeightAxes& axes, int64_t columns,
                                              const MmaSchedule& schedule);

RightOperand opaque_packed_right(KernelBuilder& k, const ir::Memory& memory, const Index& first,
                                 const Contraction& contraction, const MmaSchedule& schedule);

RightOperand opaque_tiled_right(KernelBuilder& k, const Tile& tile, bool k_is_last, const Box& box,
                                const Contraction& contraction, const MmaSchedule& schedule);

// Without split-K, each subgroup passes its results through scratch memory of its own, this many columns at a time.
int64_t columns_in_pass(const MmaSchedule& schedule);
// The consecutive columns that each thread takes in such a pass.
int64_t lanes_in_pass(const MmaSchedule& schedule);

int64_t opaque_scratch_bytes(const MmaSchedule& schedule, int64_t columns, int64_t threads);
// How far the stage reads beyond a left tile. Shared memory must reach that far, and may hold anything there.
int64_t opaque_overrun_bytes(const MmaSchedule& schedule, int64_t left_pitch);

// As `mma_stage`. `scratch` holds floats.
void cooperative_matrix_stage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule,
                              const Contraction& contraction, const Tile& left, const RightOperand& right,
                              const ir::Memory& scratch, const Sink& sink);

}  // namespace litefuse::kernels

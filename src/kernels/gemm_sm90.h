#pragma once

#include "kernels/access/source.h"
#include "kernels/contraction.h"
#include "tensor/packing.h"

// A whole contraction as one large matrix product, on the matrix units of warpgroups. Its rows are all axes of the
// result but the last, and its depth is all taps in a row. Panels of both operands stream through a ring of slots in
// shared memory: the left ones gathered by all threads, and the right ones as bulk copies. The stream runs on from one
// of a group's tiles to the next, so that the epilogue hides the wait.
namespace litefuse::kernels {

struct Overlap {
  int64_t lead = 0;  // Steps by which the copies are ahead.
  int64_t lag = 0;   // Steps whose products may still run when the next begins.
};

struct GemmSchedule {
  int64_t rows = 0;  // Of a tile: whole panels for each warpgroup.
  int64_t columns = 0;
  int64_t slots = 0;
  int64_t workgroups = 0;
  // Groups that share the depth of one tile, which is then their only one. Each finishes some of its rows.
  int64_t split = 1;
  int spare_registers = 0;

  int64_t k_tiles_of(int64_t depth) const;  // For each group.
  Overlap overlap(int64_t panels, int64_t rounds) const;
  int64_t shared_bytes() const;
};

struct GemmProblem {
  Shape shape;  // Of the result.
  Contraction contraction;
  Source left;
  ir::Memory right;  // In operand_tile_order.
  std::function<Value(const Coords&, const Value& total)> finish;
  Sink sink;
};

// For weights of two axes, one for the columns and the other for the depth.
std::vector<PackedAxis> operand_tile_order(const Shape& weights, size_t column_axis, const GemmSchedule& schedule);

// It takes all of the kernel's shared memory. `await_inputs` is called once the first weights are on their way.
void pipeline(KernelBuilder& k, const GemmSchedule& schedule, const GemmProblem& product,
              const std::function<void()>& await_inputs);

}  // namespace litefuse::kernels

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/gemm/gemm_config.h"
#include "tensor/packing.h"

// GEMM: the main loop of main_loop.h, given a loader for each operand, an MMA instruction of mma.h and an epilogue.
namespace litefuse::kernels {

// An operand comes by the first of these that it has.
struct GemmOperand {
  std::optional<ir::Memory> packed;  // Right operands only: constants in packed_tile_order, for bulk copies.
  std::optional<int> tensor_map;     // With the axes of the tile's rows and columns, innermost first, and the batch.
  // Threads gather it. It is zero beyond K, and safe to read beyond M or N.
  std::function<Value(const Index& batch, const Index& outer, const Index& k)> at;
};

struct GemmProblem {
  GemmOperand left;
  GemmOperand right;
  // These two also get rows and columns beyond M and N.
  std::function<Value(const Index& batch, const Index& row, const Index& column, const Value& total)> finish;
  std::function<void(const Index& batch, const Index& row, const Index& column, std::span<const Value>)> store;
};

// For weights of two axes, one along N and the other along K. The order does not depend on the size of the output
// tiles, so kernels for any M share one copy. With two parts, all high parts come before all low ones.
std::vector<PackedAxis> packed_tile_order(const GemmConfig& config, size_t n_axis);
// Of one part. Whole tiles are copied, so the last may reach this far.
int64_t packed_elements(const GemmConfig& config);

// It takes all of the kernel's shared memory. `await_inputs` is called once the first weights are on their way.
void gemm(KernelBuilder& k, const GemmConfig& config, const GemmProblem& problem,
          const std::function<void()>& await_inputs);

}  // namespace litefuse::kernels

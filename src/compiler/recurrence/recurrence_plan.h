#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/strategy/strategy.h"
#include "kernels/resident_gemv.h"

// A persistent kernel for op::Recurrence. One workgroup takes a row of the batch through all steps, and keeps the
// state, and as much of the weights as fits, on the chip.
namespace litefuse::compiler {

// One pass of the workgroup within a step. It leaves a tensor of the cell in shared memory.
struct CellStage {
  const Op* op = nullptr;  // A matmul or a reduction. If null, the tensor is an expression that one of those reads.
  TensorId tensor = -1;
  int64_t offset = 0;  // In bytes, as are all offsets here.
  std::optional<kernels::GemvLayout> gemv;
  int64_t weights_offset = 0;
  std::optional<int64_t> packed_offset;  // Of a GEMV's constant matrix, in the block of constants.
};

class RecurrencePlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& /*group*/) const override { return constants; }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {}; }
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  std::shared_ptr<const Graph> cell;  // The stages point into it.
  std::vector<CellStage> stages;
  // Each of these has two buffers, which the steps alternate between.
  std::vector<int64_t> state_offsets;
  std::optional<int64_t> input_offset;  // Without room, each step reads its input from global memory.
  std::vector<PackedConstant> constants;
  size_t gemv_constants = 0;  // The first ones.
  int reduction_split = 1;    // Threads that share a reduction, by shuffles.
  int64_t steps = 1;
  int compute_units = 1;
};

// The type in which shared memory holds a tensor of the cell, and the bytes of one buffer.
ElementType stored_type(const Tensor& tensor);
int64_t stored_bytes(const Tensor& tensor);
// The terms of each result of a matmul or a reduction.
int64_t terms_of(const Graph& cell, const Op& anchor);

// For a group that is one Recurrence op and views before it. Null for any other.
std::unique_ptr<Strategy> make_recurrence_strategy(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

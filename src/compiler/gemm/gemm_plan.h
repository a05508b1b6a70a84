#pragma once

#include <memory>
#include <optional>

#include "compiler/gemm/gemm_group.h"
#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

// How an operand reaches shared memory.
enum class Loader : uint8_t {
  kPacked,     // Bulk copies of weights that were packed for them.
  kTensorMap,  // TMA.
  kCopy,       // Threads copy vectors.
  kUnpack,     // Threads unpack quantized weights.
  kConvert,    // Threads compute or convert each element.
};

// The plan of a GemmSchedule. gemm_cost.cpp has its `cost_terms`, and gemm_kernel.cpp its `generate`.
class GemmPlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& group) const override {
    return constant_block(group).constants;
  }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {Variant::kPipelined}; }
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  // Packed weights come first.
  ConstantBlock constant_block(const FusionGroup& group) const;
  std::optional<ir::TensorMap> tensor_map(const GemmOperandSource& operand, const kernels::TileFormat& format) const;

  std::shared_ptr<const GemmGroup> gemm;
  kernels::GemmConfig config;
  Loader left_loader = Loader::kCopy;
  Loader right_loader = Loader::kCopy;
  int compute_units = 1;
  int resident = 1;      // Workgroups that a compute unit could hold.
  int launch_bound = 1;  // As Kernel::resident_workgroups.
};

// Null if the group or the target cannot take the schedule.
std::shared_ptr<const GemmPlan> plan_gemm(const FusionGroup& group, std::shared_ptr<const GemmGroup> gemm,
                                          const Target& target, const GemmSchedule& schedule);

// Whether the target has the instruction, and it is accurate enough for the group.
bool can_multiply_by(kernels::MmaKind mma, const GemmGroup& gemm, const Target& target);

}  // namespace litefuse::compiler

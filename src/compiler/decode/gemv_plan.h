#pragma once

#include "compiler/decode/gemv_group.h"
#include "compiler/strategy/strategy.h"
#include "kernels/gemv/gemv.h"

namespace litefuse::compiler {

// The plan of a GemvSchedule. gemv_strategy.cpp costs it, and gemv_kernel.cpp has its `generate`.
class GemvPlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& group) const override {
    return row_major_constants(group).constants;
  }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {Variant::kDirect}; }
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  GemvGroup gemv;
  kernels::GemvConfig config;
  int compute_units = 1;
  int resident = 1;  // Workgroups that a compute unit can hold.
};

}  // namespace litefuse::compiler

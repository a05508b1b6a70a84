#pragma once

#include <array>
#include <memory>
#include <optional>

#include "compiler/strategy/strategy.h"
#include "kernels/attention/attention_config.h"

namespace litefuse::compiler {

// Keys or values that TMA can read.
struct MappedOperand {
  TensorId input = -1;
  ir::TensorMap map;
  std::vector<size_t> batch_axes;  // Of the result, for each of the map's axes after the first two.
};

// The plan of an AttentionSchedule. attention_cost.cpp has its `cost_terms`, and attention_kernel.cpp its `generate`.
class AttentionPlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& /*group*/) const override { return constants; }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {}; }
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  kernels::AttentionConfig config;
  std::array<std::optional<MappedOperand>, 2> mapped;  // The keys and the values.
  std::vector<PackedConstant> constants;
  int score_steps = 0;
  double attended_share = 1;  // Of the keys, on average.
  int compute_units = 1;
  int resident = 1;
};

// The fastest instruction that is accurate enough for the group, whose last op is the Attention.
kernels::MmaKind attention_mma(const FusionGroup& group, const Target& target);

// Null if the group or the target cannot take the schedule.
std::shared_ptr<const AttentionPlan> plan_attention(const FusionGroup& group, const Target& target,
                                                    const AttentionSchedule& schedule);

}  // namespace litefuse::compiler

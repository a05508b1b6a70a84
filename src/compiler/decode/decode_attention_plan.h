#pragma once

#include <vector>

#include "compiler/strategy/strategy.h"
#include "kernels/attention/decode_attention.h"

namespace litefuse::compiler {

// An update in place of the keys or the values, which the attention kernel stages in shared memory and also writes.
struct CacheUpdate {
  int op = -1;
  TensorId operand = -1;  // The attention's input that it makes, through reshapes of the batch axes.
  int64_t shared_offset = 0;
};

// The plan of a DecodeAttentionSchedule. decode_attention_strategy.cpp costs it, and decode_attention_kernel.cpp has
// its `generate`. The attention is the group's last op.
class DecodeAttentionPlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& group) const override {
    return row_major_constants(group).constants;
  }
  std::vector<Variant> variants(const FusionGroup& /*group*/) const override { return {}; }
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  kernels::DecodeAttentionConfig config;
  std::vector<CacheUpdate> updates;
  Shape queries;  // The batch axes and M.
  int64_t keys = 1;
  int64_t parts = 1;
  double staging_instructions = 0;  // For one thread.
  double score_instructions = 0;    // For one key.
  int compute_units = 1;
  int resident = 1;
};

}  // namespace litefuse::compiler

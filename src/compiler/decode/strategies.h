#pragma once

#include "compiler/strategy/strategy.h"

// The strategies of a language model's decode step. Each is null for a group that it cannot take.
namespace litefuse::compiler {

// Few rows times large weights, with a norm before and an epilogue after; see kernels/gemv/gemv.h.
std::unique_ptr<Strategy> make_gemv_strategy(const FusionGroup& group, const Target& target);

// Attention of few queries, with the expressions that make them and the updates of the KV cache; see
// kernels/attention/decode_attention.h.
std::unique_ptr<Strategy> make_decode_attention_strategy(const FusionGroup& group, const Target& target);

// An UpdateSlice in place, with the expression that makes its update. It writes only the slice.
std::unique_ptr<Strategy> make_update_strategy(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

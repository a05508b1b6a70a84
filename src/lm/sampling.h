#pragma once

#include <compare>
#include <cstdint>

#include "graph/build/term.h"
#include "litefuse/lm.h"

// Token sampling as graph ops.
namespace litefuse::generation {

// What of a sampler is compiled in. Its numbers are read at run time.
struct SamplerKind {
  bool is_random = false;
  bool cuts_top_k = false;
  bool cuts_top_p = false;
  bool has_short_list = false;  // Top k is so small that the best few tokens are picked out first.

  auto operator<=>(const SamplerKind&) const = default;
};

// Throws an InputError if a number is out of range.
SamplerKind kind_of(const lm::Sampler& sampler, int64_t vocabulary_size);

// Each is [1, 1].
struct SamplerTerms {
  lowering::Term inverse_temperature;
  lowering::Term top_k;
  lowering::Term top_p;
  lowering::Term seed_low;
  lowering::Term seed_high;
  lowering::Term position;
};

constexpr int32_t kLogitsNotFinite = -1;

// From float logits of [1, vocabulary]: the int32 token, as [1, 1]. It is kLogitsNotFinite if a logit is NaN or
// +infinity, or if all are -infinity. Greedy sampling takes the first of equal logits.
lowering::Term sample(lowering::Term logits, SamplerKind kind, const SamplerTerms& terms);

}  // namespace litefuse::generation

// Nothing here sorts. Top-k and top-p are thresholds, found by a radix search, and the draw is the Gumbel-max trick.
#include "lm/sampling.h"

#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace litefuse::generation {
namespace {

using lowering::counting;
using lowering::Term;

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;
constexpr int32_t kInfinityKey = 0x7F800000;

// An int32 that orders as the float does.
Term order_key(Term x) {
  const Term bits = x.bits_as(kI32);
  return select(bits < 0, INT32_MIN - bits, bits);
}

// NaN has no order, so it counts as the infinity that `argmax` reports.
Term nan_as_infinity(Term x) { return select(equal(x, x), x, HUGE_VAL); }

// One reduction, of int64 keys that hold a score above its index.
Term argmax(Term scores) {
  const Term indices = counting(*scores.builder, scores.shape()[1]).to(kI64);
  const Term best = (order_key(scores).to(kI64) * 0x1p32 + (0x1p32 - 1 - indices)).reduce(Reduction::kMax, 1);
  const Term is_finite = (best >> 32).to(kI32).apply(Function::kAbs) < kInfinityKey;
  return select(is_finite, -1 - best.to(kI32), kLogitsNotFinite);
}

// The highest threshold for which the weights of the keys at or above it sum to `target`. Each pass tries every value
// of its next few bits at once.
Term find_threshold(Term keys, Term weights, Term target) {
  constexpr std::array kDigitBits = {6, 6, 5, 5, 5, 5};
  Term threshold = keys.scalar(0);
  int shift = 32;
  for (const int bits : kDigitBits) {
    std::vector<int64_t> offsets(size_t{1} << bits, shift == 32 ? INT32_MIN : 0);
    shift -= bits;
    for (size_t digit = 0; digit < offsets.size(); ++digit) offsets[digit] += static_cast<int64_t>(digit << shift);
    const Term candidates =
        threshold + lowering::integer_constant(*keys.builder, kI32, {std::ssize(offsets), 1}, offsets);
    const Term sums = select(apply(Function::kLessEqual, candidates, keys), weights, 0).reduce(Reduction::kSum, 1);
    threshold = select(sums < target, threshold + offsets[0], candidates).reduce(Reduction::kMax, 0);
  }
  return threshold;
}

Term unsigned_shift(Term x, int bits) { return (x >> bits) - (x >> 31) * std::ldexp(1.0, 32 - bits); }

// MurmurHash3's finalizer.
Term mix(Term x) {
  const auto fold = [](Term y, int bits) { return apply(Function::kXor, y, unsigned_shift(y, bits)); };
  return fold(fold(fold(x, 16) * static_cast<int32_t>(0x85EBCA6B), 13) * static_cast<int32_t>(0xC2B2AE35), 16);
}

// Independent for each token, position and seed.
Term gumbel_noise(int64_t count, const SamplerTerms& terms) {
  const Term step = mix(apply(Function::kXor, mix(terms.position + terms.seed_low), terms.seed_high));
  const Term bits = mix(mix(counting(*step.builder, count) + step) + terms.seed_low);
  const Term uniform = min((unsigned_shift(bits, 2).to(kF32) + 0.5) * 0x1p-30, 1 - 0x1p-24);
  // -log(1 - u). The winner among many tokens has a tiny u, where a driver's log is inexact, so that takes the series.
  const Term series = uniform * ((uniform * (1.0 / 3) + 0.5) * uniform + 1);
  const Term exponential = select(uniform < 0x1p-6, series, (1 - uniform).apply(Function::kLog).apply(Function::kNeg));
  return in_full_precision(exponential).apply(Function::kLog).apply(Function::kNeg);
}

}  // namespace

SamplerKind kind_of(const lm::Sampler& sampler, int64_t vocabulary_size) {
  if (!std::isfinite(sampler.temperature) || sampler.temperature < 0)
    reject("the temperature is {}; it must be 0 or more", sampler.temperature);
  if (sampler.top_k < 0) reject("top_k is {}; it must be 0, for no limit, or more", sampler.top_k);
  if (std::isnan(sampler.top_p) || sampler.top_p < 0 || sampler.top_p > 1)
    reject("top_p is {}; it must be from 0 to 1", sampler.top_p);
  // Below this temperature its inverse would overflow.
  constexpr float kColdest = 1e-30F;
  if (sampler.temperature < kColdest || sampler.top_k == 1 || sampler.top_p == 0) return {};
  return {true, sampler.top_k > 0 && sampler.top_k < vocabulary_size, sampler.top_p < 1};
}

Term sample(Term logits, SamplerKind kind, const SamplerTerms& terms) {
  logits = in_full_precision(nan_as_infinity(logits));
  if (!kind.is_random) return argmax(logits);

  const Term keys = order_key(logits);
  const Term scaled = (logits - logits.reduce(Reduction::kMax, 1)) * terms.inverse_temperature;
  Term threshold = keys.scalar(INT32_MIN);
  if (kind.cuts_top_k) threshold = find_threshold(keys, keys.scalar(1), terms.top_k);
  if (kind.cuts_top_p) {
    const Term weights = select(keys < threshold, scaled.scalar(0), scaled.apply(Function::kExp));
    // The best token weighs 1, so a target of at least a half is reached by it alone, however small top p is.
    const Term target = max(weights.reduce(Reduction::kSum, 1) * terms.top_p, 0.5);
    threshold = max(threshold, find_threshold(keys, weights, target));
  }
  const Term scores = nan_as_infinity(scaled + gumbel_noise(logits.shape()[1], terms));
  return argmax(select(keys < threshold, scores.scalar(-HUGE_VAL), scores));
}

}  // namespace litefuse::generation

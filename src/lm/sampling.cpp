// The vocabulary is never sorted. A small top k picks out a short list of tokens; otherwise top-k and top-p are
// thresholds, found by a radix search. The draw is the Gumbel-max trick.
#include "lm/sampling.h"

#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "graph/build/sorting.h"

namespace litefuse::generation {
namespace {

using lowering::counting;
using lowering::Term;

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;
constexpr int64_t kShortList = 64;  // The usual values of top k are 20 to 64.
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
Term gumbel_noise(Term tokens, const SamplerTerms& terms) {
  const Term step = mix(apply(Function::kXor, mix(terms.position + terms.seed_low), terms.seed_high));
  const Term bits = mix(mix(tokens + step) + terms.seed_low);
  const Term uniform = min((unsigned_shift(bits, 2).to(kF32) + 0.5) * 0x1p-30, 1 - 0x1p-24);
  // -log(1 - u). The winner among many tokens has a tiny u, where a driver's log is inexact, so that takes the series.
  const Term series = uniform * ((uniform * (1.0 / 3) + 0.5) * uniform + 1);
  const Term exponential = select(uniform < 0x1p-6, series, (1 - uniform).apply(Function::kLog).apply(Function::kNeg));
  return in_full_precision(exponential).apply(Function::kLog).apply(Function::kNeg);
}

// The logits less their maximum, over the temperature. The best token's is 0, so it weighs 1.
Term scale(Term logits, const SamplerTerms& terms) {
  return (logits - logits.reduce(Reduction::kMax, 1)) * terms.inverse_temperature;
}

// The weight that top-p keeps. It is at least a half, which the best token reaches alone, however small top p is.
Term nucleus_weight(Term weights, const SamplerTerms& terms) {
  return max(weights.reduce(Reduction::kSum, 1) * terms.top_p, 0.5);
}

// An index into the row.
Term draw(Term scaled, Term tokens, Term is_cut, const SamplerTerms& terms) {
  const Term scores = nan_as_infinity(scaled + gumbel_noise(tokens, terms));
  return argmax(select(is_cut, scores.scalar(-HUGE_VAL), scores));
}

// Each token of the list is compared with all the others.
Term sample_from_short_list(Term logits, const SamplerTerms& terms) {
  const Term tokens = indices_of_largest(logits, kShortList);
  const Term best = in_full_precision(logits.emit(op::Gather{1}, tokens));
  const Term keys = order_key(best);
  const auto sum_of_better = [&](Term weights) {
    return select(keys.reshape({kShortList, 1}) < keys, weights, 0).reduce(Reduction::kSum, 1).reshape({1, kShortList});
  };
  const Term scaled = scale(best, terms);
  const Term is_in_top_k = sum_of_better(keys.scalar(1)) < terms.top_k;
  const Term weights = select(is_in_top_k, scaled.apply(Function::kExp), 0);
  const Term is_cut = max(equal(is_in_top_k.to(kI32), 0),
                          apply(Function::kLessEqual, nucleus_weight(weights, terms), sum_of_better(weights)));
  const Term index = draw(scaled, tokens, is_cut, terms);
  return select(index < 0, index, tokens.emit(op::Gather{1}, index));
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
  const bool cuts_top_k = sampler.top_k > 0 && sampler.top_k < vocabulary_size;
  if (cuts_top_k && sampler.top_k <= kShortList && vocabulary_size > kShortList) return {true, true, true, true};
  return {true, cuts_top_k, sampler.top_p < 1};
}

Term sample(Term logits, SamplerKind kind, const SamplerTerms& terms) {
  logits = in_full_precision(nan_as_infinity(logits));
  if (!kind.is_random) return argmax(logits);
  if (kind.has_short_list) return sample_from_short_list(logits, terms);

  const Term keys = order_key(logits);
  const Term scaled = scale(logits, terms);
  Term threshold = keys.scalar(INT32_MIN);
  if (kind.cuts_top_k) threshold = find_threshold(keys, keys.scalar(1), terms.top_k);
  if (kind.cuts_top_p) {
    const Term weights = select(keys < threshold, scaled.scalar(0), scaled.apply(Function::kExp));
    threshold = max(threshold, find_threshold(keys, weights, nucleus_weight(weights, terms)));
  }
  return draw(scaled, counting(*logits.builder, logits.shape()[1]), keys < threshold, terms);
}

}  // namespace litefuse::generation

#include <algorithm>
#include <cmath>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

constexpr int64_t kKeys = 401;  // Too many for one step on any device, and no multiple of a part.

using Step = std::function<TensorId(Net&, TensorId)>;

// `queries` is [..., queries, depth]. Scores take `on_scores` before their softmax.
Case attention(const char* name, const Shape& queries, int64_t keys, const Step& on_scores = nullptr) {
  return {name, [=](Net& n) {
            Shape shape = queries;
            shape.end()[-2] = keys;
            const TensorId left = n.input(queries);
            TensorId scores = n.matmul(left, n.input(shape), true);
            if (on_scores) scores = on_scores(n, scores);
            const TensorId weights = n.softmax(scores, std::ssize(shape) - 1);
            return n.matmul(weights, n.input(shape));
          }};
}

// The first queries see none of the last parts.
Step causal_mask(float masked) {
  return [=](Net& n, TensorId scores) {
    const int64_t queries = n.shape(scores).end()[-2];
    std::vector<float> mask(queries * kKeys, masked);
    for (int64_t query = 0; query < queries; ++query) std::fill_n(&mask[query * kKeys], 1 + query * kKeys / queries, 0);
    return n.add(scores, n.constant_of({queries, kKeys}, mask));
  };
}

TensorId mask_first_keys(Net& n, TensorId scores) {
  std::vector<float> given(kKeys, 1);
  std::fill_n(given.begin(), 300, 0);
  const TensorId counts = n.apply(Function::kLess, n.scalar(0.5F), n.input_of({1, 1, kKeys}, given));
  return n.op(op::Elementwise{Function::kSelect}, {counts, scores, n.scalar(-INFINITY)});
}

// As PyTorch writes it: both operands are scaled, and the products have the heads in their batch.
TensorId scaled_first(Net& n, int64_t batch, int64_t keys) {
  const TensorId scale = n.scalar(0.5F);
  const auto heads = [&](int64_t tokens, const Axes& order) {
    return n.transpose(n.input({batch, tokens, 2, 16}), order);
  };
  const TensorId left = n.reshape(n.mul(heads(9, {0, 2, 1, 3}), scale), {2 * batch, 9, 16});
  const TensorId right = n.reshape(n.mul(heads(keys, {0, 2, 3, 1}), scale), {2 * batch, 16, keys});
  const TensorId weights = n.softmax(n.reshape(n.matmul(left, right), {batch, 2, 9, keys}), 3);
  const TensorId values = n.reshape(heads(keys, {0, 2, 1, 3}), {2 * batch, keys, 16});
  const TensorId mixed = n.matmul(n.reshape(weights, {2 * batch, 9, keys}), values);
  return batch == 1 ? mixed : n.reshape(mixed, {batch, 2, 9, 16});
}

}  // namespace

std::vector<Case> attention_cases() {
  return {
      attention("many_keys", {2, 19, 16}, 512),
      attention("many_keys_odd", {5, 7}, kKeys),
      attention("one_query", {1, 3, 1, 32}, kKeys),
      attention("masked_by_infinity", {1, 8, 16}, kKeys, causal_mask(-INFINITY)),
      attention("masked_by_a_large_number", {1, 8, 16}, kKeys, causal_mask(-1e9F)),
      attention("masked_at_run_time", {2, 5, 16}, kKeys, mask_first_keys),
      attention("scores_far_from_zero", {1, 6, 16}, kKeys,
                [](Net& n, TensorId scores) { return n.sub(scores, n.scalar(8)); }),
      attention("scores_given_out", {1, 4, 16}, kKeys, [](Net& n, TensorId scores) { return n.output(scores); }),
      {"scaled_first", [](Net& n) { return scaled_first(n, 3, 24); }},
      {"scaled_first_many_keys", [](Net& n) { return scaled_first(n, 1, kKeys); }},
      {"heads_parted_only_afterwards",
       [](Net& n) {
         const auto heads = [&] { return n.transpose(n.input({11, 6, 8}), {1, 0, 2}); };
         const TensorId queries = heads();
         const TensorId scores = n.mul(n.matmul(queries, heads(), true), n.scalar(1.5F));
         return n.softmax(n.reshape(scores, {2, 3, 11, 11}), 3);
       }},
      {"scaled_first_to_fit_a_half",
       [](Net& n) {
         const TensorId left = n.mul(n.input({9, 32}, 50, 60), n.scalar(0.125F));
         return n.dense(n.matmul(left, n.input({16, 32}, 50, 60), true), 8);
       }},
  };
}

}  // namespace litefuse::test

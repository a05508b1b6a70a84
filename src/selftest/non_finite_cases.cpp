#include <algorithm>
#include <cmath>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

using enum Function;

// Random values, of which every `period`-th is `special`.
TensorId input_with(Net& n, const Shape& shape, int64_t period, float special = NAN) {
  std::vector<float> values = n.random().floats(element_count(shape), -2, 2);
  for (size_t i = period / 2; i < values.size(); i += period) values[i] = special;
  return n.input_of(shape, std::move(values));
}

TensorId activations(Net& n) {
  const TensorId x = input_with(n, {4, 16}, 5);
  for (const Function function : {kSign, kAbs, kTanh, kSigmoid, kHardSwish, kElu, kGelu, kGeluTanh, kExp, kRoundAway})
    n.output(n.apply(function, x));
  n.output(n.apply(kPrelu, x, n.constant({16})));
  return n.relu6(x);
}

TensorId either_operand(Net& n) {
  const TensorId x = input_with(n, {6, 10}, 4);
  const TensorId y = input_with(n, {6, 10}, 7);
  n.output(n.apply(kMin, x, y));
  n.output(n.apply(kMax, n.scalar(0.5F), x));
  return n.apply(kMax, x, y);
}

TensorId pools(Net& n) {
  const TensorId x = input_with(n, {1, 12, 12, 8}, 101);
  n.output(n.pool(Reduction::kMean, x, {same(3, 2), same(3, 2)}));
  n.output(n.pool(Reduction::kMax, x, {same(7), same(7)}));
  n.output(n.op(op::PoolIndex{{valid(2, 2), valid(2, 2)}}, {x}));
  return n.pool(Reduction::kMax, x, {valid(2, 2), valid(2, 2)});
}

TensorId reductions(Net& n) {
  const TensorId x = input_with(n, {7, 300}, 701);
  n.output(n.reduce(Reduction::kMin, x, {1}));
  n.output(n.reduce(Reduction::kMax, x, {0}));
  n.output(n.layer_norm(x));
  n.output(n.softmax(x, 1));
  return n.reduce(Reduction::kMax, x, {1});
}

// The clamps follow the rounding to fp16 here, two values at a time.
TensorId one_pixel_through_layers(Net& n) {
  const TensorId x = n.relu6(n.conv(input_with(n, {1, 24, 24, 32}, 24 * 24 * 32 - 5), 32, {same(3), same(3)}));
  return n.pointwise(n.relu(n.depthwise(x, {same(3), same(3)})), 16);
}

// The product is rounded on its way to the maximum, so it must be rounded before the subtraction too.
TensorId masked_rows(Net& n, int copies_of_product) {
  std::vector<float> mask(4 * 64);
  std::fill_n(mask.begin() + 40, 24 + 64, -1e30F);
  const TensorId x = n.add(n.input({4, 64}), n.constant_of({4, 64}, mask));
  const TensorId scaled = n.mul(x, n.scalar(0.3F));
  const TensorId again = copies_of_product == 1 ? scaled : n.mul(x, n.scalar(0.3F));
  const TensorId powers = n.apply(kExp, n.sub(again, n.reduce(Reduction::kMax, scaled, {1})));
  return n.apply(kDiv, powers, n.reduce(Reduction::kSum, powers, {1}));
}

}  // namespace

std::vector<Case> non_finite_cases() {
  return {
      {"nan_through_activations", activations},
      {"nan_in_either_operand", either_operand},
      {"nan_through_pools", pools},
      {"nan_through_reductions", reductions},
      {"nan_pixel_through_layers", one_pixel_through_layers},
      {"infinite_pixel_stays_in_its_window",
       [](Net& n) {
         return n.conv(input_with(n, {1, 40, 40, 32}, 40 * 40 * 32 + 64 * 21, INFINITY), 32, {same(3), same(3)});
       }},
      {"fully_masked_row", [](Net& n) { return masked_rows(n, 1); }},
      {"fully_masked_row_scaled_twice", [](Net& n) { return masked_rows(n, 2); }},
  };
}

}  // namespace litefuse::test

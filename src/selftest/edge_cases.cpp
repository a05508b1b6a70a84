#include <limits>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

using enum Function;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TensorId features(Net& n) { return n.relu(n.pointwise(n.input({1, 6, 6, 8}), 16)); }

TensorId intermediates_as_outputs(Net& n) {
  const TensorId raw = n.output(n.pointwise(n.input({1, 8, 8, 8}), 24));
  const TensorId spread = n.output(n.depthwise(n.output(n.relu(raw)), {same(3), same(3)}));
  return n.pointwise(spread, 8);
}

TensorId concat_and_parts_as_outputs(Net& n) {
  const TensorId a = n.output(features(n));
  const TensorId b = n.pointwise(a, 8);
  const TensorId inner = n.output(n.concat(3, {a, b}));
  n.output(n.concat(3, {b, a}));
  return n.pointwise(n.concat(3, {inner, b}), 8);
}

TensorId views_as_outputs(Net& n) {
  const TensorId x = features(n);
  n.output(n.reshape(x, {36, 16}));
  n.output(n.reshape(x, {576}));
  n.output(n.transpose(x, {0, 3, 1, 2}));
  return n.slice(x, 1, 2, 3);
}

// Stores in place of a tensor that is still being read would show here.
TensorId read_at_other_places(Net& n) {
  const TensorId x = n.dense(n.input({24, 16}), 24);
  const TensorId y = n.add(x, n.transpose(x, {1, 0}));
  return n.mul(y, n.slice(y, 0, 23, 24, -1));
}

// The product wants its input in shared memory, and the views need other parts of it.
TensorId views_of_an_operand(Net& n) {
  const TensorId x = n.input({1, 12, 12, 32});
  const TensorId product = n.conv(x, 32, {same(3), same(3)});
  return n.add(n.add(product, n.transpose(x, {0, 2, 1, 3})), n.slice(x, 1, 11, 12, -1));
}

// One slice for each of the places.
TensorId picked(Net& n, TensorId x, int64_t axis, const Axes& places) {
  std::vector<TensorId> parts;
  parts.reserve(places.size());
  for (const int64_t place : places) parts.push_back(n.slice(x, axis, place, 1));
  return n.concat(axis, parts);
}

TensorId upsampling_by_slices(Net& n) {
  TensorId x = n.pointwise(n.input({1, 5, 5, 5, 3}), 8);
  for (const int64_t axis : {1, 2, 3}) x = picked(n, x, axis, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4});
  return n.conv(x, 4, {same(3), same(3), same(3)});
}

TensorId shuffle_by_slices(Net& n) {
  const TensorId x = picked(n, features(n), 3, {15, 0, 0, 7, 3, 9, 12, 1, 2, 8, 4});
  return n.depthwise(picked(n, x, 1, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 4}), {same(3), same(3)});
}

// Read in place, each round would multiply the code by nine.
TensorId nested_mirrors(Net& n) {
  TensorId x = n.input({1, 5, 5, 4});
  for (int round = 0; round < 12; ++round) {
    const int64_t axis = 1 + round % 2;
    x = n.concat(axis, {n.slice(x, axis, 1, 1), x, n.slice(x, axis, n.shape(x)[axis] - 2, 1)});
  }
  return n.conv(x, 4, {same(3), same(3)});
}

TensorId threshold_in_an_epilogue(Net& n) {
  const TensorId x = n.pointwise(n.input({1, 6, 6, 8}), 16);
  return n.op(op::Elementwise{kSelect}, {n.apply(kLess, n.scalar(0), x), x, n.mul(x, n.scalar(0.1F))});
}

TensorId parallel_branches(Net& n) {
  const TensorId x = features(n);
  TensorId sum = x;
  for (int64_t size = 1; size <= 4; ++size) {
    const TensorId branch = n.conv(n.relu(n.conv(x, 8, {same(size), same(1)})), 16, {same(1), same(size)});
    sum = n.add(sum, branch);
  }
  return sum;
}

TensorId many_inputs_behind_views(Net& n) {
  TensorId x = n.input({3, 8});
  for (int step = 0; step < 5; ++step) {
    std::vector<TensorId> columns(8);
    for (TensorId& column : columns) column = n.input({3, 1});
    x = n.add(x, n.concat(1, columns));
  }
  return x;
}

TensorId saturating_functions(Net& n) {
  const TensorId x = n.input_of({8}, {-60000, -1000, -100, -20, 20, 100, 1000, 60000});
  for (const Function function : {kTanh, kSigmoid, kElu, kGelu, kGeluTanh}) n.output(n.apply(function, x));
  return n.apply(kHardSwish, x);
}

TensorId masked_softmax(Net& n) {
  const TensorId scores = n.dense(n.input({6, 8}), 12);
  return n.softmax(n.pad(scores, {0, 2}, {0, 2}, -kInfinity), 1);
}

// Zero times the neighbouring row's infinity would be NaN, so lanes beyond a row must be masked.
TensorId infinity_in_next_row(Net& n) {
  std::vector<float> values = n.random().floats(int64_t{3} * 10, -1, 1);
  values[10] = values[19] = kInfinity;
  const TensorId x = n.input_of({3, 10}, values);
  return n.matmul(x, n.constant({8, 10}, 0.5F, 1), true);
}

}  // namespace

std::vector<Case> edge_cases() {
  return {
      {"intermediates_as_outputs", intermediates_as_outputs},
      {"concat_and_parts_as_outputs", concat_and_parts_as_outputs},
      {"views_as_outputs", views_as_outputs},
      {"input_as_output",
       [](Net& n) {
         return n.input({3, 5});
       }},
      {"input_as_output_and_read",
       [](Net& n) {
         return n.relu(n.output(n.input({3, 5})));
       }},
      {"constant_as_output",
       [](Net& n) {
         n.input({2});
         n.output(n.scalar(3));
         return n.constant({3, 5});
       }},
      {"folded_constant_as_output",
       [](Net& n) {
         return n.dense(n.constant({3, 5}), 4);
       }},
      {"repeated_output", [](Net& n) { return n.output(n.output(features(n))); }},
      {"equal_outputs",
       [](Net& n) {
         const TensorId x = n.input({4, 8});
         n.output(n.apply(kTanh, x));
         return n.apply(kTanh, x);
       }},
      {"unused_ops",
       [](Net& n) {
         const TensorId x = features(n);
         n.pointwise(n.add(x, n.input({16})), 8);
         return x;
       }},
      {"empty_output",
       [](Net& n) {
         const TensorId x = n.input({3, 8});
         n.output(n.relu(n.slice(x, 0, 0, 0)));
         return n.relu(x);
       }},
      {"empty_part_of_concat",
       [](Net& n) {
         return n.concat(1, {n.input({3, 0}), n.relu(n.input({3, 4}))});
       }},
      {"empty_sum",
       [](Net& n) {
         return n.dense(n.input({3, 0}), 4);
       }},
      {"read_at_other_places", read_at_other_places},
      {"views_of_an_operand", views_of_an_operand},
      {"filter_of_one_number",
       [](Net& n) {
         const TensorId x = n.input({6, 9, 5, 1});
         const TensorId gate = n.apply(kSigmoid, n.pointwise(n.mean(x, {3}), 1));
         return n.relu6(n.output(n.mul(x, gate)));
       }},
      {"upsampling_by_slices", upsampling_by_slices},
      {"shuffle_by_slices", shuffle_by_slices},
      {"nested_mirrors", nested_mirrors},
      {"threshold_in_an_epilogue", threshold_in_an_epilogue},
      {"parallel_branches", parallel_branches},
      {"long_chain",
       [](Net& n) {
         TensorId x = n.input({5, 8});
         for (int step = 0; step < 60; ++step) x = n.add(x, n.mul(n.apply(kSin, x), n.scalar(0.01F)));
         return x;
       }},
      {"many_inputs",
       [](Net& n) {
         TensorId x = n.input({5, 8});
         for (int step = 0; step < 80; ++step) x = n.apply(kMax, x, n.input({5, 8}));
         return x;
       }},
      {"many_inputs_behind_views", many_inputs_behind_views},
      {"saturating_functions", saturating_functions},
      {"masked_softmax", masked_softmax},
      {"infinity_in_next_row", infinity_in_next_row},
      {"softmax_of_large_numbers",
       [](Net& n) {
         return n.softmax(n.input({4, 50}, 900, 910), 1);
       }},

      // The greatest half is 65504.
      {"mean_past_half",
       [](Net& n) {
         return n.mean(n.input({1, 40, 40, 8}, 100, 200), {1, 2});
       }},
      {"deep_product_past_half",
       [](Net& n) {
         const TensorId x = n.input({3, 17000}, 20, 30);
         return n.mul(n.matmul(x, x, true), n.scalar(1.0F / 17000));
       }},
      {"pool_past_half",
       [](Net& n) {
         return n.pool(Reduction::kMean, n.input({1, 8, 8, 8}, 2e4F, 3e4F), {same(3), same(3)});
       }},
      {"sum_past_half",
       [](Net& n) {
         const TensorId x = n.input({3000, 6}, 50, 100);
         return n.apply(kDiv, x, n.reduce(Reduction::kSum, x, {0}));
       }},
      {"variance_past_half",
       [](Net& n) {
         return n.layer_norm(n.input({5, 64}, -2000, 2000));
       }},
      {"squares_past_half",
       [](Net& n) {
         const TensorId x = n.input({2, 30, 30, 8}, -2000, 2000);
         return n.mul(x, n.apply(kRsqrt, n.mean(n.apply(kSquare, x), {1, 2})));
       }},
      {"inner_product_past_half",
       [](Net& n) {
         const TensorId sums = n.op(op::MatMul{true}, {n.input({17, 512}, 100, 200), n.constant({16, 512}, 1, 2)});
         return n.mul(sums, n.scalar(1e-3F));
       }},
      {"small_epsilon",
       [](Net& n) {
         return n.apply(kRsqrt, n.add(n.relu(n.input({4, 8})), n.scalar(1e-8F)));
       }},
  };
}

}  // namespace litefuse::test

// For the passes that rewrite matmuls and attention.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "passes/cases.h"

namespace litefuse::test {
namespace {

TensorId swap_last_axes(Net& n, TensorId x) {
  Axes order(n.shape(x).size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) order[axis] = axis;
  std::swap(order.end()[-2], order.back());
  return n.transpose(x, order);
}

// Square matrices, so that any near miss still has a valid shape.
void matmuls_between_reshapes(Net& n) {
  Random& random = n.random();
  const int64_t side = random.pick<int64_t>({0, 1, 2, 2, 3, 3});
  const auto with_batch = [&](Shape batch) {
    batch.insert(batch.end(), {side, side});
    return batch;
  };
  const auto draw_batch = [&] { return with_batch(random.pick<Shape>({{2, 3}, {3, 2}, {6}, {1, 6}})); };
  const auto flattened = [&](TensorId x) {
    const TensorId flat = n.reshape(x, with_batch({6}));
    if (random.one_in(8)) return n.reshape(n.slice(flat, 0, 1, 1), with_batch({1}));
    if (random.one_in(8)) return n.apply(Function::kNeg, flat);
    return random.one_in(4) ? swap_last_axes(n, flat) : flat;
  };
  TensorId x = n.input(draw_batch());
  for (int64_t repeat = random.between(1, 3); repeat > 0; --repeat) {
    const TensorId left = flattened(x);
    const TensorId right = flattened(random.one_in(3) ? x : n.input(draw_batch()));
    x = n.matmul(left, right, random.one_in(2));
    if (random.one_in(2)) {
      const auto shape = random.pick<Shape>({{1}, {1}, {1, 1, 1}, {side}});
      const auto function = random.pick<Function>({Function::kMul, Function::kSub, Function::kMax});
      x = n.apply(function, x, random.one_in(2) ? n.input(shape) : n.constant(shape));
    }
    if (n.shape(x)[0] == 1) x = n.op(op::Broadcast{with_batch({6})}, {x});
    x = n.reshape(x, side == 0 && random.one_in(2) ? with_batch({6, 1}) : draw_batch());
  }
  n.output(x);
}

void scaled_operands(Net& n) {
  Random& random = n.random();
  const auto scaled = [&](TensorId x) {
    const auto scale = random.pick<float>({0.5F, 0.35F, 0.125F, 1, 1.0F / 64, 0.01F, 0, -0.5F, 2, INFINITY, NAN});
    switch (random.between(0, 7)) {
      case 0: break;
      case 1: x = n.mul(x, n.constant({3}, 0.2F, 1)); break;
      case 2: x = n.mul(x, n.input({1}, 0.2F, 1)); break;
      case 3: x = n.add(x, n.scalar(scale)); break;
      default: x = n.mul(x, n.scalar(scale));
    }
    while (random.one_in(2)) x = random.one_in(2) ? swap_last_axes(n, x) : n.reshape(n.reshape(x, {18}), {2, 3, 3});
    return x;
  };
  TensorId x = n.input({2, 3, 3});
  for (int64_t repeat = random.between(1, 3); repeat > 0; --repeat) {
    const TensorId left = scaled(x);
    TensorId right = random.one_in(6) ? n.constant({3, 3}) : scaled(random.one_in(2) ? x : n.input({2, 3, 3}));
    if (random.one_in(8)) right = left;
    x = n.matmul(left, right, random.one_in(2));
  }
  n.output(x);
}

void transposed_operands(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({2, 3, 2, 4});
  for (int64_t repeat = random.between(1, 3); repeat > 0; --repeat) {
    TensorId right = n.transpose(x, random_order(random, n.shape(x).size()));
    const Shape shape = n.shape(right);
    const int64_t rows = shape.end()[-2];
    const int64_t matrices = element_count(shape) / rows / shape.back();
    if (random.one_in(2)) right = n.reshape(right, {matrices, rows, shape.back()});
    if (random.one_in(6)) right = n.reshape(right, {matrices, shape.back(), rows});
    const bool transposes = random.one_in(2);
    x = n.matmul(n.input({3, n.shape(right).end()[transposes ? -1 : -2]}), right, transposes);
  }
  n.output(x);
}

void sibling_layers(Net& n) {
  Random& random = n.random();
  TensorId x = n.input(random.pick<Shape>({{2, 4}, {2, 3, 5}, {0, 4}}));
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    TensorId last = x;
    for (int64_t siblings = random.between(1, 4); siblings > 0; --siblings) {
      const int64_t columns = random.pick<int64_t>({8, 8, 8, 8, 16, 16, 5, 0});
      const bool transposes = !random.one_in(8);
      const Shape shape = transposes ? Shape{columns, n.channels(x)} : Shape{n.channels(x), columns};
      const TensorId product = n.matmul(x, random.one_in(8) ? n.input(shape) : n.constant(shape), transposes);
      do {
        const Shape bias_shape = random.one_in(8) ? random.pick<Shape>({{1}, {1, 1, 1, columns}}) : Shape{columns};
        const TensorId bias = random.one_in(8) ? n.input(bias_shape) : n.constant(bias_shape);
        last = random.one_in(8) ? n.sub(product, bias) : n.add(product, bias);
        if (!random.one_in(6)) n.output(last);
      } while (random.one_in(6));
    }
    x = last;
  }
  n.output(x);
}

void long_dot_products(Net& n) {
  Random& random = n.random();
  const int64_t depth = random.pick<int64_t>({16384, 16385, 16896, 17001, 20000});
  TensorId x = n.input(random.pick<Shape>({{1, depth}, {2, depth}, {2, 1, depth}}));
  const bool is_quantized = random.one_in(8);
  if (is_quantized) {
    x = n.op(op::Elementwise{Function::kCast, ElementType::kI8}, {n.mul(x, n.scalar(9))});
    x = n.op(op::Elementwise{Function::kCast, ElementType::kF32}, {x});
  }
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    const bool transposes = random.one_in(2);
    const int64_t columns = random.pick<int64_t>({1, 2, 5});
    Shape shape = transposes ? Shape{columns, depth} : Shape{depth, columns};
    if (random.one_in(3)) shape.insert(shape.begin(), 2);
    n.output(n.matmul(x, random.one_in(2) ? n.input(shape, -0.01F, 0.01F) : n.weights(shape, depth), transposes));
  }
}

// Some keys are masked: at random, in a run that covers whole parts, or all of them.
TensorId masked(Net& n, TensorId scores) {
  Random& random = n.random();
  const int64_t keys = n.channels(scores);
  const auto lowest = random.pick<float>({-INFINITY, std::numeric_limits<float>::lowest(), -1e9F});
  const int64_t run = random.pick<int64_t>({0, 16, 33, keys});
  std::vector<float> mask(keys);
  for (int64_t key = 0; key < keys; ++key) mask[key] = key < run || random.one_in(4) ? lowest : 0;
  return n.add(scores, random.one_in(2) ? n.input_of({keys}, mask) : n.constant_of({1, 1, keys}, mask));
}

TensorId draw_scores(Net& n, TensorId queries, int64_t keys) {
  Random& random = n.random();
  const bool transposes = random.one_in(2);
  Shape shape = transposes ? Shape{keys, 4} : Shape{4, keys};
  if (!random.one_in(4)) shape.insert(shape.begin(), 2);
  TensorId scores = random.one_in(8) ? n.input({2, 3, keys}) : n.matmul(queries, n.input(shape), transposes);
  while (random.one_in(2)) {
    switch (random.between(0, 3)) {
      case 0: scores = n.mul(scores, n.scalar(random.pick<float>({0.5F, 4, 0, -1}))); break;
      case 1: scores = n.apply(Function::kDiv, scores, n.input({2, 3, keys}, 1, 2)); break;
      case 2: scores = n.add(scores, n.input({3, 1})); break;
      default: scores = n.reshape(n.apply(Function::kTanh, n.reshape(scores, {6, keys})), {2, 3, keys});
    }
  }
  return random.one_in(2) ? masked(n, scores) : scores;
}

// A softmax over the keys, or something that is one op away from it.
TensorId draw_softmax(Net& n, TensorId scores) {
  Random& random = n.random();
  const int64_t last = std::ssize(n.shape(scores)) - 1;
  const int64_t miss = random.between(0, 19);
  const TensorId source = miss == 0 ? n.apply(Function::kTanh, scores) : scores;
  const TensorId maxima = n.reduce(Reduction::kMax, source, {miss == 1 ? last - 1 : last});
  const TensorId powers = n.apply(miss == 2 ? Function::kSigmoid : Function::kExp, n.sub(scores, maxima));
  const TensorId sums = n.reduce(miss == 3 ? Reduction::kMean : Reduction::kSum, powers, {miss == 4 ? 0 : last});
  return n.apply(miss == 5 ? Function::kMul : Function::kDiv, powers, sums);
}

void long_attention(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({2, 3, 4});
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    const int64_t keys = random.pick<int64_t>({24, 25, 32, 47, 65});
    TensorId scores = draw_scores(n, x, keys);
    if (random.one_in(4)) scores = n.reshape(scores, random.pick<Shape>({{6, keys}, {1, 2, 3, keys}}));
    TensorId weights = draw_softmax(n, scores);
    if (n.shape(weights).size() != 3) weights = n.reshape(weights, {2, 3, keys});
    const bool transposes = random.one_in(2);
    Shape shape = transposes ? Shape{4, keys} : Shape{keys, 4};
    if (!random.one_in(4)) shape.insert(shape.begin(), 2);
    x = n.matmul(weights, random.one_in(5) ? n.constant(shape) : n.input(shape), transposes);
  }
  n.output(x);
}

// The mask may exclude whole parts of the keys.
void attention_of_few_queries(Net& n) {
  Random& random = n.random();
  const auto keys = random.pick<int64_t>({1024, 1025, 1536, 2100});
  std::vector<float> mask(keys, -INFINITY);
  std::fill_n(mask.begin(), random.between(1, keys), 0.0F);
  const op::Attention attention{.steps = {{Function::kAdd, {op::ScoreStep::kScore, 3}}}, .scale = 0.5F};
  n.output(n.op(attention, {n.input({2, random.pick<int64_t>({1, 3, 16}), 4}), n.input({1, keys, 4}),
                            n.input({1, keys, 2}), n.constant_of({1, 1, keys}, mask)}));
}

// Rows attend to any stretch of the keys, or to none. Near misses have no cache, few queries, or a later step.
void attention_to_a_cache(Net& n) {
  constexpr int kScore = op::ScoreStep::kScore;
  constexpr int64_t kKeys = 12;
  Random& random = n.random();
  const int64_t queries = random.pick<int64_t>({3, 16, 16, 16});
  const auto masked = random.pick<float>({-INFINITY, std::numeric_limits<float>::lowest(), -1e30F, -3});
  const int64_t longest = random.between(1, kKeys);
  std::vector<float> rows(queries * kKeys, masked);
  for (int64_t row = random.one_in(6) ? 1 : 0; row < queries; ++row) {
    const int64_t end = random.between(1, longest);
    std::fill(rows.begin() + row * kKeys + random.between(0, end - 1), rows.begin() + row * kKeys + end, 0.0F);
  }
  TensorId mask = n.input_of({1, queries, kKeys}, rows);
  if (random.one_in(3)) mask = n.concat(0, {mask, random.one_in(2) ? mask : n.input({1, queries, kKeys})});
  op::Attention attention{.steps = {{Function::kAdd, {kScore, 3}}}};
  std::vector<TensorId> inputs = {n.input({2, queries, 4}), n.input({2, kKeys, 4}), n.input({2, kKeys, 2}), mask};
  if (random.one_in(3)) {
    attention.steps = {{Function::kSelect, {3, kScore, 4}}};
    inputs[3] = n.apply(Function::kLess, n.scalar(-1), mask);
    inputs.push_back(n.constant_of({1, 1, 1}, {masked}));
  }
  if (random.one_in(6)) attention.steps.push_back({Function::kTanh, {kScore}});
  if (!random.one_in(6))
    inputs[1] = n.op(op::UpdateSlice{}, {inputs[1], n.input({2, 2, 4}), n.whole(ElementType::kI32, {3}, {0, 1, 0})});
  n.output(n.op(attention, inputs));
}

// Layers whose results are reshaped before their activation, scale or shortcut, along with ops that cannot move.
void reshaped_layers(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({2, 3, 8});
  for (int64_t repeat = random.between(1, 3); repeat > 0; --repeat) {
    TensorId y = n.dense(n.reshape(x, {6, 8}), 8);
    if (random.one_in(5)) n.output(y);
    y = n.reshape(y, random.pick<Shape>({{2, 3, 8}, {2, 3, 8}, {2, 6, 4}}));
    for (int64_t step = random.between(0, 2); step > 0; --step) {
      const Shape shape = n.shape(y);
      const auto other = random.pick<Shape>({shape, {1}, {shape.back()}, {2, 1, 1}, {1, 1, shape.back()}});
      y = random.one_in(4) ? n.mul(y, n.apply(Function::kSigmoid, y))
                           : n.add(random.one_in(2) ? n.input(other) : n.constant(other), y);
      if (random.one_in(5)) n.output(y);
    }
    x = n.reshape(y, {2, 3, 8});
  }
  n.output(x);
}

// A norm in one of the converters' forms, or a near miss of one.
TensorId draw_norm(Net& n, TensorId x) {
  using enum Function;
  Random& random = n.random();
  const int64_t miss = random.between(0, 16);
  const TensorId mean = n.mean(miss == 0 ? n.relu(x) : x, {miss == 1 ? 1 : 2});
  const TensorId difference = n.sub(x, mean);
  const TensorId gains = n.constant(miss == 2 ? Shape{32, 1} : Shape{32}, 0.5F, 2);
  const int64_t form = random.between(0, 3);
  const TensorId squares = form == 3   ? n.mul(x, x)
                           : form == 0 ? n.apply(kSquare, difference)
                                       : n.apply(kSquaredDifference, x, mean);
  const TensorId sum = n.add(n.reshape(n.mean(squares, {2}), {32}), n.scalar(0.01F));
  const auto by_row = [&](TensorId y) { return n.reshape(y, miss == 3 ? Shape{1, 1, 32} : Shape{1, 32, 1}); };
  if (form == 0) return n.bias(n.mul(n.apply(kDiv, miss == 4 ? x : difference, by_row(n.apply(kSqrt, sum))), gains));
  const TensorId inverse = by_row(n.apply(miss == 5 ? kSqrt : kRsqrt, sum));
  if (form == 3) return n.mul(n.mul(miss == 4 ? difference : x, inverse), gains);
  if (form == 2) return n.add(n.mul(x, inverse), n.apply(miss == 6 ? kAdd : kSub, n.scalar(0), n.mul(mean, inverse)));
  const TensorId scales = n.mul(inverse, gains);
  return n.add(n.mul(x, scales), n.sub(n.constant({32}), n.mul(mean, scales)));
}

void norms_before_layers(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({1, 32, 32}, 0, 2);
  if (!random.one_in(6)) x = n.mul(x, x);
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    TensorId y = draw_norm(n, x);
    if (random.one_in(6)) n.output(y);
    if (random.one_in(3)) y = n.reshape(y, {32, 32});
    y = random.one_in(2) ? n.dense(y, 32) : n.matmul(y, n.weights({32, 32}, 32), !random.one_in(6));
    x = n.add(x, y);
  }
  n.output(x);
}

void large_inputs(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({random.pick<int64_t>({128, 256, 256}), 1024});
  if (random.one_in(4)) x = n.relu(x);
  const TensorId few = random.one_in(2) ? n.input({2, 256}) : n.constant({2, 256});
  const TensorId all = n.op(op::Broadcast{{512, 2, n.shape(x)[0]}}, {n.slice(few, 1, 0, n.shape(x)[0])});
  n.output(n.matmul(n.reshape(all, {1024, n.shape(x)[0]}), x));
}

}  // namespace

std::vector<PassCase> matmul_pass_cases() {
  return {{.pass = "unflatten_matmuls", .build = matmuls_between_reshapes},
          {.pass = "postpone_scales", .build = scaled_operands, .tolerance = kReordered},
          {.pass = "fold_transposes", .build = transposed_operands, .tolerance = kReordered},
          {.pass = "merge_sibling_matmuls", .build = sibling_layers},
          {.pass = "split_k",
           .build = long_dot_products,
           .options = {.compute_units = 1},
           .graphs = 30,
           .tolerance = kReordered},
          {.pass = "fuse_attention",
           .build = long_attention,
           .options = {.attention = passes::AttentionLimits{}},
           .tolerance = kReordered},
          {.pass = "limit_attended_keys",
           .build = attention_to_a_cache,
           .options = {.attention = passes::AttentionLimits{}},
           .graphs = 300,
           .finite_only = true},
          {.pass = "split_attention_keys", .build = attention_of_few_queries, .graphs = 30, .tolerance = kReordered},
          {.pass = "sink_reshapes", .build = reshaped_layers},
          {.pass = "fold_norms",
           .build = norms_before_layers,
           .options = {.gemm_scales_rows = true},
           .tolerance = kReordered},
          {.pass = "round_inputs", .build = large_inputs, .options = {.tensor_cores = true, .fp16 = true}, .graphs = 6},
          {.pass = "split_long_attention",
           .build = long_attention,
           .options = {.shared_elements = 400},  // Parts of 16 keys.
           .tolerance = kReordered}};
}

}  // namespace litefuse::test

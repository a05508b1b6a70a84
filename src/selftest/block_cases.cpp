#include <cmath>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

using enum Function;

Window square(int64_t size, int64_t stride = 1, int64_t dilation = 1) {
  return Window(2, same(size, stride, dilation));
}

TensorId swish(Net& n, TensorId x) { return n.mul(x, n.apply(kSigmoid, x)); }

TensorId separable(Net& n, TensorId x, int64_t outputs, int64_t stride) {
  const TensorId main = n.pointwise(n.depthwise(x, square(3, stride)), outputs);
  TensorId shortcut = stride == 1 ? x : n.pool(Reduction::kMax, x, square(2, 2));
  if (outputs > n.channels(x)) shortcut = n.pad(shortcut, {0, 0, 0, 0}, {0, 0, 0, outputs - n.channels(x)});
  return n.relu(n.add(main, shortcut));
}

TensorId inverted_residual(Net& n, TensorId x, int64_t outputs, const Window& window) {
  const TensorId wide = n.relu6(n.pointwise(x, 6 * n.channels(x)));
  const TensorId narrow = n.pointwise(n.relu6(n.depthwise(wide, window)), outputs);
  return n.shape(narrow) == n.shape(x) ? n.add(x, narrow) : narrow;
}

TensorId squeeze_excite(Net& n, TensorId x, int64_t squeezed) {
  const TensorId summary = swish(n, n.pointwise(n.mean(x, {1, 2}), squeezed));
  return n.mul(x, n.apply(kSigmoid, n.pointwise(summary, n.channels(x))));
}

TensorId bottleneck(Net& n, TensorId x, int64_t width, int64_t stride) {
  const TensorId narrow = n.relu(n.conv(n.relu(n.pointwise(x, width)), width, square(3, stride)));
  const TensorId wide = n.pointwise(narrow, 4 * width);
  const TensorId shortcut = n.shape(wide) == n.shape(x) ? x : n.conv(x, 4 * width, square(1, stride));
  return n.relu(n.add(wide, shortcut));
}

// From three [batch, heads, tokens, depth] to [batch, tokens, heads * depth].
TensorId attend(Net& n, TensorId queries, TensorId keys, TensorId values) {
  const Shape shape = n.shape(queries);
  const TensorId scale = n.scalar(1 / std::sqrt(static_cast<float>(shape[3])));
  const TensorId scores = n.mul(n.matmul(queries, n.transpose(keys, {0, 1, 3, 2})), scale);
  const TensorId mixed = n.matmul(n.softmax(scores, 3), values);
  return n.reshape(n.transpose(mixed, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

TensorId attention(Net& n, TensorId x, int64_t heads) {
  const Shape shape = n.shape(x);
  std::vector<TensorId> parts(3);
  for (TensorId& part : parts) {
    part = n.transpose(n.reshape(n.dense(x, shape[2]), {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
  }
  return n.dense(attend(n, parts[0], parts[1], parts[2]), shape[2]);
}

TensorId joint_attention(Net& n, TensorId x, int64_t heads) {
  const Shape shape = n.shape(x);
  const int64_t depth = shape[2] / heads;
  const TensorId all =
      n.transpose(n.reshape(n.dense(x, 3 * shape[2]), {shape[0], shape[1], 3, heads, depth}), {2, 0, 3, 1, 4});
  std::vector<TensorId> parts(3);
  for (int i = 0; i < 3; ++i) parts[i] = n.reshape(n.slice(all, 0, i, 1), {shape[0], heads, shape[1], depth});
  return n.dense(attend(n, parts[0], parts[1], parts[2]), shape[2]);
}

TensorId transformer(Net& n) {
  const TensorId patches = n.reshape(n.conv(n.input({1, 16, 16, 3}), 32, square(4, 4)), {1, 16, 32});
  const TensorId tokens = n.concat(1, {n.constant({1, 1, 32}), patches});
  TensorId x = n.add(tokens, n.constant({1, 17, 32}));
  x = n.add(x, attention(n, n.layer_norm(x), 2));
  x = n.add(x, n.dense(n.apply(kGelu, n.dense(n.layer_norm(x), 128)), 32));
  return n.dense(n.reshape(n.slice(n.layer_norm(x), 1, 0, 1), {1, 32}), 10);
}

// As Keras writes it: the mean is folded into the bias.
TensorId folded_layer_norm(Net& n) {
  const TensorId x = n.input({2, 19, 48});
  const TensorId center = n.mean(x, {2});
  const TensorId variance = n.mean(n.apply(kSquaredDifference, x, center), {2});
  const TensorId inverse = n.apply(kRsqrt, n.add(variance, n.scalar(1e-6F)));
  const TensorId scale = n.mul(inverse, n.constant({48}));
  const TensorId shift = n.mul(center, scale);
  const TensorId bias = n.sub(n.constant({48}), shift);
  return n.add(n.mul(x, scale), bias);
}

TensorId detection_heads(Net& n) {
  const TensorId fine = n.relu(n.pointwise(n.input({2, 8, 8, 8}), 24));
  const TensorId coarse = separable(n, fine, 32, 2);
  const auto heads = [&](int64_t width) {
    return n.concat(1, {n.reshape(n.pointwise(fine, 2 * width), {2, 128, width}),
                        n.reshape(n.pointwise(coarse, 6 * width), {2, 96, width})});
  };
  n.output(heads(1));
  return heads(16);
}

TensorId dense_block(Net& n, int64_t growth) {
  TensorId x = n.pointwise(n.input({1, 8, 8, 8}), 16);
  for (int layer = 0; layer < 3; ++layer) {
    const TensorId narrow = n.relu(n.pointwise(n.relu(n.scale_and_bias(x)), 32));
    x = n.concat(3, {x, n.conv(narrow, growth, square(3))});
  }
  return n.pool(Reduction::kMean, n.pointwise(n.relu(n.scale_and_bias(x)), 16), square(2, 2));
}

// Each layer joins all results before it anew.
TensorId growing_concatenations(Net& n) {
  std::vector<TensorId> parts = {n.input({1, 6, 6, 8})};
  for (int layer = 0; layer < 4; ++layer) {
    const TensorId x = layer == 0 ? parts[0] : n.concat(3, parts);
    parts.push_back(n.relu(n.conv(x, layer == 2 ? 5 : 8, square(3))));
  }
  return n.concat(3, parts);
}

TensorId inception(Net& n) {
  const TensorId x = n.relu(n.pointwise(n.input({1, 9, 9, 8}), 32));
  const TensorId joined =
      n.concat(3, {n.relu(n.pointwise(x, 16)), n.relu(n.conv(n.pointwise(x, 12), 24, square(5))),
                   n.pointwise(n.pool(Reduction::kMean, x, square(3)), 8), n.pool(Reduction::kMax, x, square(3))});
  return n.pointwise(joined, 16);
}

TensorId decoder(Net& n) {
  const TensorId skip = n.apply(kHardSwish, n.conv(n.input({1, 16, 16, 3}), 16, square(3, 2)));
  const TensorId coarse = n.relu(n.conv(skip, 24, square(3, 2)));
  const TensorId fine = n.pointwise(n.resize(coarse, {8, 8}, {.half_pixel_centers = true}), 16);
  const TensorId gate = n.apply(kSigmoid, n.pointwise(n.mean(n.add(skip, fine), {1, 2}), 16));
  const TensorId mixed = n.relu(n.pointwise(n.add(n.mul(skip, gate), fine), 16));
  const TensorId refined = n.add(mixed, n.relu(n.depthwise(mixed, square(3))));
  return n.apply(kSigmoid, n.transposed_conv(refined, 1, square(2, 2), {16, 16}));
}

TensorId pyramid_pooling(Net& n) {
  const TensorId x = n.relu(n.depthwise(n.input({1, 9, 9, 16}), square(3, 1, 4)));
  const TensorId context = n.resize(n.relu(n.pointwise(n.mean(x, {1, 2}), 16)), {9, 9}, {.align_corners = true});
  const TensorId joined = n.concat(3, {context, n.relu(n.pointwise(x, 16))});
  return n.resize(n.pointwise(joined, 21), {33, 33}, {.align_corners = true});
}

TensorId channel_shuffle(Net& n) {
  const TensorId x = n.pointwise(n.input({1, 6, 6, 8}), 24);
  const TensorId joined = n.concat(3, {n.slice(x, 3, 0, 12), n.relu(n.depthwise(n.slice(x, 3, 12, 12), square(3)))});
  return n.pointwise(n.reshape(n.transpose(n.reshape(joined, {1, 6, 6, 2, 12}), {0, 1, 2, 4, 3}), {1, 6, 6, 24}), 8);
}

// As converters leave PyTorch's: only the convolutions have their channels last.
TensorId channels_first(Net& n) {
  const auto layer = [&](TensorId x, int64_t outputs) {
    const TensorId image = n.transpose(n.reshape(x, {2, n.shape(x)[1], 5, 6}), {0, 2, 3, 1});
    return n.reshape(n.transpose(n.conv(image, outputs, square(3)), {0, 3, 1, 2}), {2, outputs, 30});
  };
  TensorId x = layer(n.input({2, 9, 30}), 24);
  for (int block = 0; block < 2; ++block) x = n.add(x, layer(swish(n, n.mul(x, n.constant({24, 1}, 0.5F, 1.5F))), 24));
  x = n.sub(x, n.mean(x, {2}));
  n.output(n.add(n.sub(x, n.mean(x, {1})), n.constant({30})));
  return layer(n.mul(x, n.input({2, 1, 1})), 5);
}

TensorId classifier(Net& n, int64_t batch) {
  TensorId x = n.relu6(n.conv(n.input({batch, 16, 16, 3}), 8, square(3, 2)));
  x = inverted_residual(n, x, 16, square(3, 2));
  x = n.mean(n.relu6(n.pointwise(x, 64)), {1, 2});
  return n.softmax(n.dense(n.reshape(x, {batch, 64}), 11), 1);
}

// What comes before a padded window must not turn the padding's zeros into something else.
TensorId padded(Net& n, double value, const std::function<TensorId(TensorId)>& reader) {
  const TensorId x = n.sub(n.apply(kSigmoid, n.pointwise(n.input({1, 9, 8, 8}), 16)), n.scalar(2));
  return reader(n.pad(x, {0, 1, 2, 0}, {0, 2, 1, 0}, value));
}

}  // namespace

std::vector<Case> block_cases() {
  const Window unpadded = {valid(3, 2), valid(3)};
  return {
      {"separable_residual",
       [](Net& n) {
         return separable(n, n.input({1, 16, 16, 24}), 24, 1);
       }},
      {"separable_wider",
       [](Net& n) {
         return separable(n, separable(n, n.input({1, 10, 10, 24}), 28, 1), 36, 1);
       }},
      {"separable_pooled",
       [](Net& n) {
         return separable(n, separable(n, n.input({1, 12, 12, 36}), 42, 2), 48, 1);
       }},
      {"separable_odd",
       [](Net& n) {
         return separable(n, separable(n, n.input({3, 9, 7, 5}), 7, 1), 9, 2);
       }},
      {"separable_chain",
       [](Net& n) {
         TensorId x = n.input({1, 6, 6, 32});
         for (int block = 0; block < 5; ++block) x = separable(n, x, 32, 1);
         return x;
       }},
      {"inverted_residual",
       [](Net& n) {
         return inverted_residual(n, n.input({1, 14, 14, 16}), 16, square(3));
       }},
      {"inverted_strided",
       [](Net& n) {
         return inverted_residual(n, n.input({2, 13, 14, 8}), 24, square(5, 2));
       }},
      {"inverted_dilated",
       [](Net& n) {
         return inverted_residual(n, n.input({1, 9, 9, 12}), 12, square(3, 1, 2));
       }},
      {"inverted_deep",
       [](Net& n) {
         return inverted_residual(n, n.input({1, 7, 7, 96}), 96, square(3));
       }},
      {"squeeze_excite",
       [](Net& n) {
         return squeeze_excite(n, n.input({2, 7, 7, 40}), 10);
       }},
      {"squeeze_excite_in_block",
       [](Net& n) {
         const TensorId x = n.input({1, 14, 14, 16});
         const TensorId wide = swish(n, n.depthwise(swish(n, n.pointwise(x, 96)), square(5)));
         return n.add(x, n.pointwise(squeeze_excite(n, wide, 4), 16));
       }},
      {"bottleneck",
       [](Net& n) {
         return bottleneck(n, n.input({1, 10, 10, 64}), 16, 1);
       }},
      {"bottleneck_strided",
       [](Net& n) {
         return bottleneck(n, bottleneck(n, n.input({2, 9, 9, 32}), 16, 2), 16, 1);
       }},
      {"two_windows",
       [](Net& n) {
         const TensorId x = n.input({1, 11, 11, 16});
         return n.relu(n.add(x, n.conv(n.relu(n.conv(x, 16, square(3))), 16, square(3))));
       }},
      {"stem_and_pool",
       [](Net& n) {
         const TensorId image = n.scale_and_bias(n.input({1, 32, 32, 3}));
         const TensorId x = n.relu(n.conv(n.pad(image, {0, 3, 3, 0}, {0, 3, 3, 0}), 32, Window(2, valid(7, 2))));
         return n.pool(Reduction::kMax, n.pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}), Window(2, valid(3, 2)));
       }},
      {"stem_and_separable",
       [](Net& n) {
         return separable(n, n.relu(n.conv(n.input({1, 24, 24, 3}), 24, square(5, 2))), 24, 1);
       }},
      {"prelu_after_conv",
       [](Net& n) {
         const TensorId x = n.conv(n.input({1, 8, 8, 8}), 16, square(2, 2));
         return n.apply(kPrelu, x, n.constant({1, 1, 16}));
       }},
      {"scale_before_window",
       [](Net& n) {
         return n.conv(n.scale_and_bias(n.input({1, 7, 7, 16})), 16, square(3));
       }},
      {"scale_after_conv",
       [](Net& n) {
         return n.scale_and_bias(n.conv(n.input({1, 7, 7, 8}), 12, square(3)));
       }},
      {"conv_broadcast_to_larger",
       [](Net& n) {
         const TensorId x = n.pointwise(n.input({1, 5, 1, 16}), 1);
         return n.add(x, n.input({2, 5, 6, 8}));
       }},
      {"zeros_before_conv", [=](Net& n) { return padded(n, 0, [&](TensorId x) { return n.conv(x, 8, square(3)); }); }},
      {"ones_before_conv", [=](Net& n) { return padded(n, 1, [&](TensorId x) { return n.conv(x, 8, square(3)); }); }},
      {"zeros_before_bias",
       [=](Net& n) { return padded(n, 0, [&](TensorId x) { return n.depthwise(n.bias(x), unpadded); }); }},
      {"zeros_before_max_pool",
       [=](Net& n) { return padded(n, 0, [&](TensorId x) { return n.pool(Reduction::kMax, x, unpadded); }); }},
      {"zeros_before_mean_pool",
       [=](Net& n) { return padded(n, 0, [&](TensorId x) { return n.pool(Reduction::kMean, x, square(3)); }); }},
      {"layer_norm",
       [](Net& n) {
         return n.layer_norm(n.input({1, 50, 96}));
       }},
      {"layer_norm_odd",
       [](Net& n) {
         return n.dense(n.layer_norm(n.dense(n.input({7, 10}), 37)), 5);
       }},
      {"layer_norm_folded", folded_layer_norm},
      {"layer_norm_of_channels",
       [](Net& n) {
         return n.pointwise(n.layer_norm(n.depthwise(n.input({1, 8, 8, 24}), square(7))), 48);
       }},
      {"instance_norm",
       [](Net& n) {
         const TensorId x = n.conv(n.input({2, 9, 9, 8}), 8, square(3));
         const TensorId centered = n.sub(x, n.mean(x, {1, 2}));
         return n.mul(centered, n.apply(kRsqrt, n.mean(n.apply(kSquare, centered), {1, 2})));
       }},
      {"attention",
       [](Net& n) {
         return attention(n, n.input({1, 37, 64}), 2);
       }},
      {"attention_odd",
       [](Net& n) {
         return attention(n, n.input({2, 9, 15}), 3);
       }},
      {"attention_joint",
       [](Net& n) {
         return joint_attention(n, n.input({2, 21, 48}), 3);
       }},
      // Between layers, tensors are fp16, which the Hopper GEMM copies rather than converts.
      {"wide_bottleneck",
       [](Net& n) {
         return bottleneck(n, n.pointwise(n.input({3, 9, 8, 8}), 160), 40, 1);
       }},
      {"wide_bottleneck_strided",
       [](Net& n) {
         return bottleneck(n, n.pointwise(n.input({2, 15, 9, 8}), 72), 64, 2);
       }},
      {"doubling_sums",
       [](Net& n) {
         TensorId x = n.input({3, 40});
         for (int64_t step = 1; step <= 14; ++step) x = n.add(x, n.slice(n.pad(x, {0, step}, {0, 0}), 1, 0, 40));
         return x;
       }},
      {"transformer", transformer},
      {"detection_heads", detection_heads},
      {"dense_block", [](Net& n) { return dense_block(n, 8); }},
      {"dense_block_odd", [](Net& n) { return dense_block(n, 5); }},
      {"growing_concatenations", growing_concatenations},
      {"inception", inception},
      {"decoder", decoder},
      {"pyramid_pooling", pyramid_pooling},
      {"channel_shuffle", channel_shuffle},
      {"channels_first", channels_first},
      {"flatten",
       [](Net& n) {
         return n.dense(n.reshape(n.conv(n.input({2, 5, 5, 4}), 6, square(3)), {2, 150}), 7);
       }},
      {"depth_to_space",
       [](Net& n) {
         const TensorId x = n.reshape(n.conv(n.input({1, 5, 6, 8}), 12, square(3)), {1, 5, 6, 2, 2, 3});
         return n.relu(n.reshape(n.transpose(x, {0, 1, 3, 2, 4, 5}), {1, 10, 12, 3}));
       }},
      {"classifier", [](Net& n) { return classifier(n, 1); }},
      {"classifier_batch", [](Net& n) { return classifier(n, 19); }},
  };
}

}  // namespace litefuse::test

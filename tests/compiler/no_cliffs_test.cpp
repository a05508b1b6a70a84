// No large matmul or convolution may be predicted far above its floor, whatever was fused around it.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "compiler/compile.h"
#include "compiler/cost/cost.h"
#include "selftest/net.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

using enum Function;

// Their values do not matter here, and zeros take no time to make.
TensorId zeros(Net& n, const Shape& shape) { return n.constant_of(shape, std::vector<float>(element_count(shape))); }

TensorId dense(Net& n, TensorId x, int64_t columns, int64_t bits = 0) {
  const int64_t k = n.channels(x);
  if (bits == 0) return n.bias(n.matmul(x, zeros(n, {columns, k}), true));
  const TensorId codes =
      n.whole(ElementType::kI32, {columns, k * bits / 32}, std::vector<int64_t>(columns * k * bits / 32));
  return n.matmul(x, n.op(op::Dequantize{bits}, {codes, zeros(n, {columns, bits == 8 ? 1 : k / 32})}), true);
}

TensorId rms_norm(Net& n, TensorId x) {
  const TensorId mean = n.mean(n.mul(x, x), {std::ssize(n.shape(x)) - 1});
  return n.mul(n.mul(x, n.apply(kRsqrt, n.add(mean, n.scalar(1e-5F)))), n.constant({n.channels(x)}));
}

// The layers of a decoder's prefill, with a norm behind the one of the longest K.
TensorId gated_block(Net& n, int64_t bits) {
  const TensorId x = n.input({1, 128, 1024});
  const TensorId normed = rms_norm(n, x);
  const TensorId gating = dense(n, normed, 8192, bits);
  const TensorId gated = n.mul(n.mul(gating, n.apply(kSigmoid, gating)), dense(n, normed, 8192, bits));
  return rms_norm(n, n.add(x, dense(n, gated, 1024, bits)));
}

TensorId convolution(Net& n, TensorId x, int64_t outputs, const Window& window, int64_t groups = 1) {
  Shape filter = {outputs};
  for (const WindowAxis& axis : window) filter.push_back(axis.size);
  filter.push_back(n.channels(x) / groups);
  return n.relu(n.bias(n.op(op::Conv{window, groups}, {x, zeros(n, filter)})));
}

struct Block {
  const char* name;
  std::function<TensorId(Net&)> build;
};

std::vector<Block> blocks() {
  return {
      {"int8_prefill", [](Net& n) { return gated_block(n, 8); }},
      {"int4_prefill", [](Net& n) { return gated_block(n, 4); }},
      {"encoder",
       [](Net& n) {
         const TensorId x = n.layer_norm(n.input({1, 384, 768}));
         return n.layer_norm(n.add(x, dense(n, n.apply(kGelu, dense(n, x, 3072)), 768)));
       }},
      {"bottleneck",
       [](Net& n) {
         const TensorId x = convolution(n, n.input({16, 14, 14, 512}), 256, Window(2));
         return n.mean(convolution(n, convolution(n, x, 256, {same(3), same(3)}), 1024, Window(2)), {1, 2});
       }},
      {"grouped",
       [](Net& n) {
         return convolution(n, n.relu(n.input({16, 14, 14, 672})), 672, {same(3), same(3)}, 6);
       }},
      {"positional", [](Net& n) {
         return n.layer_norm(convolution(n, n.layer_norm(n.input({1, 1, 499, 768})), 768, {same(1), same(128)}, 16));
       }}};
}

// Of a compute unit like the one that the cost model was fitted on.
double floor_us(const Dispatch& dispatch, const Target& target, Precision precision) {
  const double multiplies_in_cycle = precision == Precision::kF32 || !target.matrix ? 128 : target.wgmma ? 4096 : 2048;
  constexpr double kCyclesToLaunch = 2500;
  return (dispatch.flops / 2 / multiplies_in_cycle / target.compute_units + kCyclesToLaunch) * compiler::kCycle;
}

class NoCliffs : public ::testing::TestWithParam<Block> {};

TEST_P(NoCliffs, OnAnyTarget) {
  constexpr double kLargeFlops = 5e8;
  // Without split-K, which only Hopper has, a long K with few tiles comes nearest.
  constexpr double kTolerated = 12;
  Net net(0);
  net.output(GetParam().build(net));
  for (const Target& target : named_targets()) {
    for (const Precision precision : {Precision::kF32, Precision::kF32F16}) {
      int large = 0;
      for (const Dispatch& dispatch : compile(net.graph(), target, {.precision = precision}).dispatches) {
        if (dispatch.flops < kLargeFlops) continue;
        ++large;
        EXPECT_LT(dispatch.predicted_us / floor_us(dispatch, target, precision), kTolerated)
            << target.name << " in " << static_cast<int>(precision) << ": " << dispatch.variant;
      }
      EXPECT_GT(large, 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Planner, NoCliffs, ::testing::ValuesIn(blocks()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace litefuse::test

// Runs GEMM and attention graphs under schedules that the cost model would seldom choose for graphs so small.
// By default each device gets one at random. LITEFUSE_TEST_ALL=N runs N of each kind of schedule.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "compiler/compilation.h"
#include "compiler/gemm/gemm_group.h"
#include "ops/test_devices.h"
#include "ops/trials.h"
#include "reference/reference.h"
#include "runtime/exec/executable.h"
#include "runtime/settings.h"
#include "selftest/cases.h"
#include "selftest/comparison.h"
#include "tensor/fp16.h"

namespace litefuse::test {
namespace {

using compiler::Schedule;
using enum Function;

// So that the operands are fp16 in memory in the half modes, and TMA can read them.
TensorId stored(Net& n, const Shape& shape) {
  const TensorId x = n.input(shape);
  return n.sub(x, n.mean(n.reshape(x, {element_count(shape)}), {0}));
}

struct Heads {
  Shape queries;  // [batch, heads, tokens, channels]
  int64_t keys = 0;
  int64_t key_heads = 0;
  bool transposed = false;  // The keys and the values lie with the tokens last.
  std::function<TensorId(Net&, TensorId)> on_scores;
};

// Queries, keys and values are views of token-major tensors, as a layer leaves them.
Case attention(const char* name, const Heads& h) {
  return {name, [=](Net& n) {
            const int64_t size = h.queries[3];
            const auto heads = [&](int64_t tokens, int64_t count) {
              return n.transpose(stored(n, {h.queries[0], tokens, count, size}), {0, 2, 1, 3});
            };
            const auto cached = [&] {
              return h.transposed ? stored(n, {h.queries[0], h.key_heads, size, h.keys}) : heads(h.keys, h.key_heads);
            };
            const TensorId queries = heads(h.queries[2], h.queries[1]);
            TensorId scores = n.mul(n.matmul(queries, cached(), !h.transposed), n.scalar(0.4F));
            if (h.on_scores) scores = h.on_scores(n, scores);
            const TensorId weights = n.softmax(scores, 3);
            return n.matmul(weights, cached(), h.transposed);
          }};
}

// The first row is masked altogether, and the second up to its last key.
TensorId add_mask(Net& n, TensorId scores) {
  const Shape shape = n.shape(scores);
  std::vector<float> mask = n.random().floats(shape[2] * shape[3], -1, 1);
  std::fill_n(mask.begin(), shape[3], std::numeric_limits<float>::lowest());
  std::fill_n(mask.begin() + shape[3], shape[3] - 1, -INFINITY);
  return n.add(scores, n.constant_of({shape[2], shape[3]}, mask));
}

TensorId cap_and_select(Net& n, TensorId scores) {
  const TensorId capped = n.mul(n.apply(kTanh, n.apply(kDiv, scores, n.scalar(3))), n.scalar(3));
  const TensorId counts = n.apply(kLess, n.input({1, 1, 1, n.channels(scores)}), n.scalar(0.5F));
  return n.op(op::Elementwise{kSelect}, {counts, capped, n.scalar(-1e9F)});
}

// As a converter writes grouped queries: the heads of a group become more rows, but for the mask.
TensorId grouped_queries(Net& n) {
  const TensorId scores = n.matmul(stored(n, {1, 2, 3 * 20, 32}), stored(n, {1, 2, 90, 32}), true);
  const TensorId weights = n.softmax(n.add(n.reshape(scores, {1, 6, 20, 90}), n.input({1, 1, 20, 90})), 3);
  return n.matmul(n.reshape(weights, {2, 3 * 20, 90}), stored(n, {2, 90, 24}));
}

// Random codes for [columns, k], and scales of the shape `blocks` that fp16 holds, as in a file.
TensorId quantized(Net& n, int64_t columns, int64_t k, int64_t bits, const Shape& blocks) {
  std::vector<int64_t> words(columns * k * bits / 32);
  for (int64_t& word : words) word = n.random().between(INT32_MIN, INT32_MAX);
  const float scale = std::ldexp(2.0F, -static_cast<int>(bits)) / std::sqrt(static_cast<float>(k));
  const Bytes scales =
      widen_fp16(narrow_to_fp16(Bytes::of(n.random().floats(element_count(blocks), scale, 2 * scale))));
  return n.op(op::Dequantize{bits},
              {n.whole(ElementType::kI32, {columns, k * bits / 32}, words), n.constant_from(blocks, scales)});
}

// The input of a quantized layer: 8-bit values less their zero point, from `lowest` on.
TensorId centred_bytes(Net& n, const Shape& shape, float lowest) {
  const TensorId whole = n.op(op::Elementwise{kCast, ElementType::kI32}, {n.input(shape, lowest - 20, lowest + 280)});
  const TensorId floats = n.op(op::Elementwise{kCast, ElementType::kF32}, {whole});
  return n.apply(kMin, n.apply(kMax, floats, n.scalar(lowest)), n.scalar(lowest + 255));
}

// The low bits of an exact sum, in which any error shows.
TensorId int8_layer(Net& n, const op::Attributes& contraction, TensorId x, const Shape& weights) {
  std::vector<int64_t> codes(element_count(weights));
  for (int64_t& code : codes) code = n.random().between(INT8_MIN, INT8_MAX);
  TensorId sums = n.op(contraction, {x, n.whole(ElementType::kF32, weights, codes)});
  for (const ElementType type : {ElementType::kI32, ElementType::kI8, ElementType::kF32})
    sums = n.op(op::Elementwise{kCast, type}, {sums});
  return sums;
}

std::vector<Case> strategy_cases() {
  return {
      {"gemm_weights",
       [](Net& n) {
         return n.apply(kGelu, n.dense(stored(n, {300, 328}), 136));
       }},
      {"gemm_residual",
       [](Net& n) {
         const TensorId x = stored(n, {2, 70, 192});
         return n.add(x, n.matmul(x, n.weights({192, 192}, 192)));
       }},
      {"gemm_layer_norm",
       [](Net& n) {
         return n.relu(n.dense(n.layer_norm(n.add(stored(n, {2, 75, 200}), n.scalar(1))), 96));
       }},
      {"gemm_odd_sizes",
       [](Net& n) {
         return n.dense(n.input({67, 133}), 45);
       }},
      {"gemm_batches",
       [](Net& n) {
         return n.matmul(stored(n, {3, 70, 104}), stored(n, {3, 72, 104}), true);
       }},
      {"gemm_batches_k_major",
       [](Net& n) {
         return n.matmul(stored(n, {2, 1, 40, 136}), stored(n, {2, 136, 88}));
       }},
      {"gemm_convolution",
       [](Net& n) {
         return n.relu(n.conv(stored(n, {2, 13, 11, 24}), 48, {same(3), same(3, 2)}));
       }},
      {"gemm_groups",
       [](Net& n) {
         return n.conv(stored(n, {1, 12, 12, 48}), 72, {same(3), same(3)}, 3);
       }},
      {"gemm_int8_weights",
       [](Net& n) {
         return n.matmul(stored(n, {130, 592}), quantized(n, 136, 592, 8, {136, 1}), true);
       }},
      {"gemm_int4_weights",
       [](Net& n) {
         return n.matmul(stored(n, {70, 448}), quantized(n, 200, 448, 4, {200, 14}), true);
       }},
      {"gemm_bytes",
       [](Net& n) {
         return int8_layer(n, op::MatMul{true}, n.slice(centred_bytes(n, {150, 448}, -100), 1, 48, 400), {100, 400});
       }},
      {"gemm_bytes_convolution",
       [](Net& n) {
         return int8_layer(n, op::Conv{{same(3), same(3, 2)}}, centred_bytes(n, {2, 9, 11, 48}, 0), {72, 3, 3, 48});
       }},
      attention("attention_plain", {{1, 2, 150, 64}, 333, 2}),
      attention("attention_narrow", {{2, 2, 40, 24}, 130, 1}),
      attention("attention_wide", {{1, 1, 70, 128}, 192, 1}),
      attention("attention_odd", {{1, 3, 17, 7}, 75, 3}),
      attention("attention_transposed", {{1, 2, 33, 64}, 200, 2, true}),
      attention("attention_masked", {{1, 2, 48, 32}, 270, 2, false, add_mask}),
      attention("attention_capped", {{1, 1, 20, 16}, 140, 1, false, cap_and_select}),
      {"attention_grouped", grouped_queries},
  };
}

// Schedules of one kind take the same paths through the generator.
std::string kind_of(const Schedule& schedule) {
  if (const auto* s = std::get_if<compiler::GemmSchedule>(&schedule)) {
    return fmt::format("{} {} {} {} {} {} {} {}", name(s->mma), s->producer, s->tensor_maps, s->multicast,
                       s->persistent, s->split_k > 1, s->stages == 1, s->consumers > 128);
  }
  const auto& s = std::get<compiler::AttentionSchedule>(schedule);
  return fmt::format("{} {} {} {} {} {}", name(s.mma), s.team_threads, s.team_queries, s.key_splits > 1, s.blocks > 1,
                     s.stages == 1);
}

// Programs that differ in the schedule of the graph's last kernel.
std::vector<compiler::Choices> vary_last_kernel(const compiler::Compilation& compilation, Random& random) {
  std::vector<compiler::Fusion> fusions = compilation.list_fusions();
  const auto takes_norm = [&](const compiler::Fusion& fusion) {
    return compilation.target().wgmma && has_norm_prologue(fusion.group);
  };
  std::erase_if(fusions, [&](const compiler::Fusion& fusion) {
    return fusion.end_cut > fusion.first_cut + 1 && !takes_norm(fusion);
  });
  // They are listed by length.
  compiler::Fusion& last =
      *std::ranges::find(fusions.rbegin(), fusions.rend(), compilation.last_cut(), &compiler::Fusion::end_cut);
  last.best.microseconds = -1e9;
  compiler::Choices choices = compilation.cheapest(fusions);
  std::map<std::string, std::vector<Schedule>> kinds;
  for (const auto& [schedule, microseconds] :
       compiler::KernelPlanner(last.group, compilation.target()).search({.variant = Variant::kPipelined})) {
    if (!std::holds_alternative<compiler::TileSchedule>(schedule)) kinds[kind_of(schedule)].push_back(schedule);
  }
  std::vector<compiler::Choices> programs;
  for (const auto& [kind, schedules] : kinds) {
    for (int i = 0; i < std::max(exhaustive_seeds(), 1); ++i) {
      choices.back().schedule = random.pick(schedules);
      programs.push_back(choices);
    }
  }
  return exhaustive_seeds() > 0 || programs.empty() ? programs : std::vector(1, random.pick(programs));
}

class StrategyCase : public ::testing::TestWithParam<Case> {};

TEST_P(StrategyCase, Matches) {
  if (test_devices().empty()) GTEST_SKIP() << "there is no device";
  Net net(seed_of(GetParam().name));
  net.output(GetParam().build(net));
  for (const Precision precision : {Precision::kF32, Precision::kF32F16}) {
    Data data{inputs_for(net, precision)};
    data.outputs = reference::run(net.graph(), data.inputs);
    for (const TestDevice& device : test_devices()) {
      if (exhaustive_seeds() == 0 && !net.random().one_in(device.sampling)) continue;
      const compiler::Compilation compilation(
          net.graph(), device.target,
          {.precision = precision, .storage = Storage::kBuffer, .variant = Variant::kPipelined});
      const std::vector<compiler::Choices> programs = vary_last_kernel(compilation, net.random());
      EXPECT_TRUE(!programs.empty() || device.target.max_buffers < 8) << device.name << " has only tile schedules";
      for (const compiler::Choices& choices : programs) {
        Program program = compilation.build(choices).value();
        if (device.adapt) std::ranges::for_each(program.kernels, device.adapt);
        EXPECT_EQ(run_and_compare(*device.device, program, data, tolerance(precision)), "")
            << device.name << " in " << name(precision) << ": " << program.dispatches.back().variant;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Strategies, StrategyCase, ::testing::ValuesIn(strategy_cases()),
                         [](const auto& info) { return info.param.name; });

// The relative L2 error against the reference's sums in double. What is not finite must be the same.
double error_of(Device& device, const Net& net, const Schedule& schedule) {
  const std::vector<Bytes> inputs = inputs_for(net, Precision::kF32);
  const Bytes expected = reference::run(net.graph(), inputs).at(0);
  Executable executable(device, compiler::Compilation(net.graph(), device.target(), {}).build({{1, schedule}}).value());
  for (size_t i = 0; i < inputs.size(); ++i) executable.write_input(i, inputs[i].as<std::byte>());
  executable.run();
  std::vector<float> result(expected.as<float>().size());
  executable.read_output(0, std::as_writable_bytes(std::span(result)));
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < result.size(); ++i) {
    const double exact = expected.as<float>()[i];
    if (!std::isfinite(exact)) {
      EXPECT_TRUE(std::isnan(exact) ? std::isnan(result[i]) : result[i] == exact) << i << ": " << result[i];
      continue;
    }
    error += std::pow(result[i] - exact, 2);
    norm += exact * exact;
  }
  return std::sqrt(error / norm);
}

TEST(Tf32Split, HasAtMostTwiceTheErrorOfFmaAtEveryExponent) {
  struct Scales {
    int64_t k;
    float input;
    float weights;
    float lowest;  // Of both, before scaling. Without cancellation, a bias would show most.
  };
  int runs = 0;
  for (const TestDevice& device : test_devices()) {
    if (!device.target.wgmma || device.target.name != device.device->target().name) continue;
    for (const auto& [k, input, weights, lowest] : {Scales{96, 1, 1, -1},
                                                    {1024, 1, 1, -1},
                                                    {1024, 1, 1, 0},
                                                    {256, 0x1p-120F, 0x1p110F, -1},
                                                    {256, 0x1.FFFFFEp127F, 0x1p-120F, -1},
                                                    {256, 0x1p-60F, 0x1p-60F, -1}}) {
      Net n(k);
      const auto draw = [&, low = lowest, length = k](float scale) {
        std::vector<float> values = n.random().floats(64 * length, low, 1);
        for (float& value : values) value *= scale;
        return values;
      };
      std::vector<float> x = draw(input);
      x[3] = INFINITY;
      x[k + 5] = NAN;
      x[2 * k] = -input;
      const TensorId left = n.input_of({64, k}, x);
      n.output(n.matmul(left, n.constant_of({64, k}, draw(weights)), true));
      const double split =
          error_of(*device.device, n,
                   compiler::GemmSchedule{.mma = kernels::MmaKind::kWgmmaTf32x3, .k_tile = 32, .producer = true});
      const double fma = error_of(
          *device.device, n,
          compiler::GemmSchedule{.mma = kernels::MmaKind::kSimt, .k_tile = 16, .consumers = 256, .team_columns = 16});
      EXPECT_LE(split, 2 * fma) << device.name << ", K " << k << ", inputs up to " << input;
      RecordProperty(fmt::format("error_ratio_{}", runs), fmt::format("{:.2f}", split / fma));
      ++runs;
    }
  }
  if (runs == 0) GTEST_SKIP() << "no device has wgmma";
}

TEST(Tf32Split, GivesAttentionAtMostTwiceTheErrorOfFma) {
  using kernels::MmaKind;
  int runs = 0;
  for (const TestDevice& device : test_devices()) {
    if (!device.target.wgmma || device.target.name != device.device->target().name) continue;
    for (const auto& [size, query_scale, value_scale] :
         {std::tuple{64, 1.0F, 1.0F}, {32, 0x1p-90F, 0x1p100F}, {16, 0x1p100F, 0x1p-100F}}) {
      Net n(size);
      std::vector<float> values = n.random().floats(int64_t{320} * size, 0, value_scale);
      values[1] = INFINITY;
      const TensorId queries = n.input({1, 64, size}, -query_scale, query_scale);
      const TensorId keys = n.input({1, 320, size}, -4 / query_scale, 4 / query_scale);
      n.output(n.op(op::Attention{.scale = 0.5F}, {queries, keys, n.input_of({1, 320, size}, values)}));
      const double split =
          error_of(*device.device, n, compiler::AttentionSchedule{MmaKind::kWgmmaTf32x3, 128, 64, 1, 1, 64, 1, 2});
      const double fma = error_of(*device.device, n, compiler::AttentionSchedule{MmaKind::kSimt, 4, 2, 32, 1, 4, 8, 2});
      EXPECT_LE(split, 2 * fma) << device.name << ", heads of " << size;
      RecordProperty(fmt::format("error_ratio_{}", runs++), fmt::format("{:.2f}", split / fma));
    }
  }
  if (runs == 0) GTEST_SKIP() << "no device has wgmma";
}

}  // namespace
}  // namespace litefuse::test

// The kernels of a decode step: GEMV, attention of few queries, and updates in place. Also the sharing of weights.
// By default each device gets the cost model's schedules and one random draw. LITEFUSE_TEST_ALL=N draws N.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "base/error.h"
#include "ops/test_devices.h"
#include "ops/trials.h"
#include "print/print.h"
#include "reference/reference.h"
#include "runtime/exec/executable.h"
#include "runtime/settings.h"
#include "selftest/comparison.h"
#include "target/named_targets.h"
#include "tensor/fp16.h"

namespace litefuse::test {
namespace {

using enum Function;

Graph with_shared_weights(const Net& net) {
  Graph graph = net.graph();
  graph.sharing = WeightSharing::kAllLarge;
  return graph;
}

std::vector<std::string> kernel_names(const Program& program) {
  std::vector<std::string> names;
  names.reserve(program.dispatches.size());
  for (const Dispatch& dispatch : program.dispatches) names.push_back(program.kernels[dispatch.kernel].name);
  return names;
}

const Target& h100() { return *std::ranges::find(named_targets(), true, &Target::wgmma); }

// Calls `check` for each device and precision, and for some seeds of schedules.
void for_each_trial(Random& random, const std::function<void(const TestDevice&, const CompileOptions&)>& check) {
  if (test_devices().empty()) GTEST_SKIP() << "there is no device";
  for (const TestDevice& device : test_devices()) {
    if (exhaustive_seeds() == 0 && !random.one_in(device.sampling)) continue;
    for (int seed = 0; seed <= std::max(exhaustive_seeds(), 1); ++seed) {
      const Precision precision = (seed + random.between(0, 1)) % 2 == 0 ? Precision::kF32 : Precision::kF32F16;
      SCOPED_TRACE(fmt::format("{} in {} with seed {}", device.name, name(precision), seed));
      check(device, {.precision = precision, .shuffle_seed = static_cast<uint64_t>(seed)});
    }
  }
}

Program compile_for(const TestDevice& device, const Graph& graph, const CompileOptions& options) {
  Program program = compile(graph, device.target, options);
  if (device.adapt) std::ranges::for_each(program.kernels, device.adapt);
  return program;
}

// [columns, k], with scales of the shape `blocks`.
TensorId quantized(Net& n, int64_t columns, int64_t k, int64_t bits, const Shape& blocks, bool zero_points = false) {
  std::vector<int64_t> words(columns * k * bits / 32);
  for (int64_t& word : words) word = n.random().between(INT32_MIN, INT32_MAX);
  const float scale = std::ldexp(2.0F, -static_cast<int>(bits)) / std::sqrt(static_cast<float>(k));
  std::vector<TensorId> inputs = {n.whole(ElementType::kI32, {columns, k * bits / 32}, words),
                                  n.constant(blocks, scale, 2 * scale)};
  if (zero_points) inputs.push_back(n.constant(blocks, -2, 2));
  return n.op(op::Dequantize{bits}, inputs);
}

TensorId times(Net& n, TensorId x, TensorId weights) { return n.matmul(x, weights, true); }

TensorId int4_layer(Net& n, TensorId x, int64_t columns) {
  return times(n, x, quantized(n, columns, n.channels(x), 4, {columns, n.channels(x) / 32}));
}

TensorId int8_layer(Net& n, TensorId x, int64_t columns) {
  return times(n, x, quantized(n, columns, n.channels(x), 8, {columns, 1}));
}

TensorId rms_norm(Net& n, TensorId x) {
  const TensorId mean = n.mean(n.mul(x, x), {std::ssize(n.shape(x)) - 1});
  return n.mul(n.mul(x, n.apply(kRsqrt, n.add(mean, n.scalar(1e-5F)))), n.constant({n.channels(x)}, 0.5F, 1.5F));
}

TensorId gate(Net& n, TensorId gating, TensorId gated) {
  return n.mul(n.mul(gating, n.apply(kSigmoid, gating)), gated);
}

struct GemvCase {
  const char* name;
  int kernels;  // On an H100, all of them GEMVs; 0 if it is no GEMV.
  std::function<TensorId(Net&)> build;
};

std::vector<GemvCase> gemv_cases() {
  return {
      {"int8", 1,
       [](Net& n) {
         return n.bias(int8_layer(n, n.input({1, 208}), 77));
       }},
      {"int4_blocks", 1,
       [](Net& n) {
         return int4_layer(n, n.input({1, 1, 576}), 40);
       }},
      {"int2_one_scale", 1,
       [](Net& n) {
         return times(n, n.input({2, 80}), quantized(n, 19, 80, 2, {1, 1}));
       }},
      {"zero_points", 1,
       [](Net& n) {
         return times(n, n.input({1, 96}), quantized(n, 24, 96, 4, {24, 6}, true));
       }},
      {"scales_by_k", 1,
       [](Net& n) {
         return times(n, n.input({1, 36}), quantized(n, 24, 36, 8, {1, 36}));
       }},
      {"floats", 1,
       [](Net& n) {
         return n.relu(n.dense(n.input({3, 1, 264}), 250));
       }},
      {"floats_odd", 1,
       [](Net& n) {
         return n.dense(n.input({1, 1031}), 65);
       }},
      {"long_rows", 1,
       [](Net& n) {
         return int8_layer(n, rms_norm(n, n.input({1, 12304})), 6);
       }},
      {"layer_norm", 1,
       [](Net& n) {
         return int8_layer(n, n.layer_norm(n.input({2, 2, 64})), 33);
       }},
      {"gated_block", 2,
       [](Net& n) {
         const TensorId x = n.input({1, 1, 96});
         const TensorId normed = rms_norm(n, x);
         const TensorId gating = int4_layer(n, normed, 160);
         return n.add(x, int4_layer(n, gate(n, gating, int4_layer(n, normed, 160)), 96));
       }},
      {"gated_halves", 1,
       [](Net& n) {
         const TensorId both = int8_layer(n, n.input({2, 64}), 80);
         return gate(n, n.slice(both, 1, 0, 40), n.slice(both, 1, 40, 40));
       }},
      {"more_outputs", 1,
       [](Net& n) {
         const TensorId normed = n.output(rms_norm(n, n.input({1, 64})));
         return n.relu(n.output(n.add(int8_layer(n, normed, 64), normed)));
       }},
      {"many_rows", 0,
       [](Net& n) {
         return int4_layer(n, n.input({70, 128}), 72);
       }},
      {"many_rows_of_floats", 0,
       [](Net& n) {
         return n.dense(n.input({40, 256}), 256);
       }},
      {"weights_by_rows", 0,
       [](Net& n) {
         return n.matmul(n.input({2, 40}), quantized(n, 40, 24, 8, {1, 24}));
       }},
      {"lookup", 0,
       [](Net& n) {
         const TensorId rows = n.op(op::Elementwise{kCast, ElementType::kI32}, {n.input_of({3, 1}, {7, 0, 29})});
         return n.op(op::Gather{0}, {quantized(n, 30, 64, 4, {30, 2}), rows});
       }},
  };
}

class Gemv : public ::testing::TestWithParam<GemvCase> {};

TEST_P(Gemv, Matches) {
  Net net(seed_of(GetParam().name));
  net.output(GetParam().build(net));
  const Graph graph = with_shared_weights(net);
  if (const int kernels = GetParam().kernels; kernels > 0) {
    const Program program = compile(graph, h100(), {.precision = Precision::kF32F16});
    EXPECT_EQ(kernel_names(program), std::vector<std::string>(kernels, "gemv_kernel")) << describe(program);
  }
  Data data{inputs_for(net, Precision::kF32F16)};
  data.outputs = reference::run(graph, data.inputs);
  for_each_trial(net.random(), [&](const TestDevice& device, const CompileOptions& options) {
    const Program program = compile_for(device, graph, options);
    EXPECT_EQ(run_and_compare(*device.device, program, data, tolerance(options.precision)), "") << describe(program);
  });
}

INSTANTIATE_TEST_SUITE_P(Decode, Gemv, ::testing::ValuesIn(gemv_cases()),
                         [](const auto& info) { return info.param.name; });

TEST(Dequantize, HasTheFilesOrderOfCodes) {
  Net n(0);
  n.output(
      n.op(op::Dequantize{4}, {n.whole(ElementType::kI32, {1, 1}, {0x3210F897}), n.constant_of({1, 2}, {1, 0.5F})}));
  const Bytes values = reference::run(n.graph(), {}).at(0);
  EXPECT_EQ(std::vector(values.as<float>().begin(), values.as<float>().end()),
            (std::vector<float>{7, -7, -8, -1, 0, 0.5F, 1, 1.5F}));
}

struct Layer {
  const char* name;
  int64_t keys;
  int64_t position;
  int64_t first_attended = 0;
  bool values_by_channel = true;
  int64_t head_size = 64;
  int64_t tokens = 1;
  float mask = -INFINITY;
};

TensorId rope(Net& n, TensorId x, TensorId cosines, TensorId sines) {
  const int64_t half = n.channels(x) / 2;
  const TensorId rotated = n.concat(3, {n.mul(n.slice(x, 3, half, half), n.scalar(-1)), n.slice(x, 3, 0, half)});
  return n.add(n.mul(x, cosines), n.mul(rotated, sines));
}

// As litert-torch exports it, with two heads of keys and three heads of queries for each. Inputs and outputs 0 and 1
// are the caches.
void build_attention(Net& n, const Layer& layer) {
  const auto [name, keys, position, first_attended, by_channel, size, tokens, masked] = layer;
  const TensorId old_keys = n.input({1, 2, keys, size});
  const TensorId old_values = n.input(by_channel ? Shape{1, 2, size, keys} : Shape{1, 2, keys, size});
  const TensorId at =
      n.op(op::Elementwise{kCast, ElementType::kI32}, {n.input_of({1}, {static_cast<float>(position)})});
  const auto update = [&](TensorId cache, TensorId fresh, bool along_last) {
    const TensorId zero = n.whole(ElementType::kI32, {1}, {0});
    const TensorId start = n.concat(0, {zero, zero, along_last ? zero : at, along_last ? at : zero});
    return n.output(n.op(op::UpdateSlice{}, {cache, fresh, start}));
  };
  const TensorId cosines = n.input({1, 1, tokens, size});
  const TensorId sines = n.input({1, 1, tokens, size});
  const TensorId all_keys = update(old_keys, rope(n, n.input({1, 2, tokens, size}), cosines, sines), false);
  const TensorId all_values =
      update(old_values, n.input(by_channel ? Shape{1, 2, size, tokens} : Shape{1, 2, tokens, size}), by_channel);
  const TensorId queries = n.mul(rope(n, n.input({1, 6, tokens, size}), cosines, sines), n.scalar(0.4F));
  std::vector<float> mask(tokens * keys, masked);
  for (int64_t token = 0; token < tokens; ++token) {
    for (int64_t key = first_attended; key <= std::min(position + token, keys - 1); ++key) mask[token * keys + key] = 0;
  }
  const TensorId rows = n.input_of({1, 1, tokens, keys}, mask);
  const TensorId scores =
      n.add(n.matmul(n.reshape(queries, {1, 2, 3 * tokens, size}), all_keys, true), n.concat(2, {rows, rows, rows}));
  n.output(n.matmul(n.softmax(scores, 3), all_values, by_channel));
}

// Runs once, with each aliased buffer as its input left it. fp16 buffers are converted at both ends.
std::vector<Bytes> run_aliased(Device& device, const Program& program, const CompileOptions& options,
                               const Data& data) {
  const auto is_fp16 = [&](size_t index, int Alias::*side) {
    return std::ranges::any_of(options.aliases,
                               [&](const Alias& alias) { return alias.fp16 && std::cmp_equal(alias.*side, index); });
  };
  Executable executable(device, program, {.poison = true});
  for (size_t i = 0; i < data.inputs.size(); ++i) {
    const Bytes input = is_fp16(i, &Alias::input) ? narrow_to_fp16(data.inputs[i]) : data.inputs[i];
    executable.write_input(i, input.as<std::byte>());
  }
  executable.run();
  std::vector<Bytes> outputs;
  for (size_t i = 0; i < data.outputs.size(); ++i) {
    std::vector<std::byte> bytes(data.outputs[i].size() / (is_fp16(i, &Alias::output) ? 2 : 1));
    executable.read_output(i, bytes);
    outputs.push_back(is_fp16(i, &Alias::output) ? widen_fp16(Bytes::of(bytes)) : Bytes::of(bytes));
  }
  return outputs;
}

void expect_right_with_aliases(Net& net, const std::vector<Alias>& aliases) {
  Data data{inputs_for(net, Precision::kF32)};
  data.outputs = reference::run(net.graph(), data.inputs);
  for_each_trial(net.random(), [&](const TestDevice& device, CompileOptions options) {
    options.aliases = aliases;
    for (Alias& alias : options.aliases) alias.fp16 = options.precision != Precision::kF32;
    const Program program = compile_for(device, net.graph(), options);
    const std::vector<Bytes> outputs = run_aliased(*device.device, program, options, data);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(compare(outputs[i].as<float>(), data.outputs[i].as<float>(), tolerance(options.precision)), "")
          << "output " << i << describe(program);
    }
  });
}

class DecodeAttention : public ::testing::TestWithParam<Layer> {};

TEST_P(DecodeAttention, MatchesWithItsCacheInPlace) {
  Net net(seed_of(GetParam().name));
  build_attention(net, GetParam());
  expect_right_with_aliases(net, {{0, 0}, {1, 1}});
}

INSTANTIATE_TEST_SUITE_P(
    Decode, DecodeAttention,
    ::testing::Values(Layer{"short", 1024, 70}, Layer{"window", 640, 600, 300}, Layer{"by_key", 300, 299, 0, false, 96},
                      Layer{"odd", 131, 500, 0, true, 10}, Layer{"two_tokens", 256, 127, 0, true, 32, 2},
                      Layer{"split", 1100, 700, 0, true, 16}, Layer{"prefill", 160, 33, 0, true, 16, 8},
                      Layer{"long_prefill", 900, 250, 0, true, 32, 24},
                      Layer{"prefill_all_masked", 600, 5, 9, false, 16, 8, std::numeric_limits<float>::lowest()},
                      Layer{"all_masked", 128, 5, 9, false, 16, 1, std::numeric_limits<float>::lowest()}),
    [](const auto& info) { return info.param.name; });

TEST(DecodeStep, TakesOneKernelForRopeTheUpdatesAndAttention) {
  Net net(0);
  build_attention(net, {"", 1024, 70});
  const Program program =
      compile(net.graph(), h100(), {.precision = Precision::kF32F16, .aliases = {{0, 0, true}, {1, 1, true}}});
  // The first casts the position.
  EXPECT_EQ(kernel_names(program), (std::vector<std::string>{"map_kernel", "decode_attention_kernel"}))
      << describe(program);
  EXPECT_EQ(program.outputs[0], program.inputs[0]);
  EXPECT_EQ(program.allocations[program.inputs[0]].bytes, 2 * 1024 * 64 * 2);
}

class MaskedCache : public ::testing::TestWithParam<int> {};

TEST_P(MaskedCache, IsLeftUnread) {
  Net net(0);
  build_attention(net, {.name = "", .keys = 1024, .position = 70, .tokens = GetParam()});
  Data data{inputs_for(net, Precision::kF32)};
  data.outputs = reference::run(net.graph(), data.inputs);
  for (const size_t cache : {0, 1}) {
    std::vector<float> values(data.inputs[cache].as<float>().begin(), data.inputs[cache].as<float>().end());
    for (size_t i = 0; i < values.size(); ++i) values[i] = (cache == 0 ? i / 64 : i) % 1024 < 512 ? values[i] : NAN;
    data.inputs[cache] = Bytes::of(std::move(values));
  }
  for (const TestDevice& device : test_devices()) {
    if (device.sampling > 1 || device.target.max_buffers < 16) continue;
    const CompileOptions options{.aliases = {{0, 0}, {1, 1}}};
    const Bytes result = run_aliased(*device.device, compile_for(device, net.graph(), options), options, data).at(2);
    EXPECT_EQ(compare(result.as<float>(), data.outputs[2].as<float>(), 1e-5), "") << device.name;
  }
}

INSTANTIATE_TEST_SUITE_P(DecodeAndPrefill, MaskedCache, ::testing::Values(1, 8));

TEST(Prefill, UnpacksWeightsInPairsOnCuda) {
  Net n(0);
  n.output(int8_layer(n, n.input({128, 1024}), 1024));
  const Program program = compile(with_shared_weights(n), h100(), {.precision = Precision::kF32F16});
  EXPECT_NE(print_kernel(program.kernels.back(), h100()).find("unpack_pair("), std::string::npos) << describe(program);
}

TEST(Aliases, AnUpdateAloneWritesOnlyItsSlice) {
  Net n(0);
  const TensorId cache = n.input({4, 4096});
  const TensorId start = n.op(op::Elementwise{kCast, ElementType::kI32}, {n.input_of({2}, {-3, 1001})});
  n.output(n.op(op::UpdateSlice{}, {cache, n.relu(n.input({3, 6})), start}));
  EXPECT_EQ(kernel_names(compile(n.graph(), h100(), {.aliases = {{0, 0}}})).back(), "update_slice_kernel");
  expect_right_with_aliases(n, {{0, 0}});
}

TEST(Aliases, AnyOtherOutputIsRightToo) {
  Net n(0);
  const TensorId a = n.input({24, 24});
  const TensorId b = n.input({24, 24});
  const TensorId c = n.input({24, 24});
  n.output(b);
  n.output(n.transpose(a, {1, 0}));
  n.output(n.op(op::UpdateSlice{}, {c, n.input({2, 24}), n.whole(ElementType::kI32, {2}, {5, 0})}));
  n.output(n.matmul(c, n.add(a, b)));
  expect_right_with_aliases(n, {{0, 0}, {1, 1}, {2, 2}});
}

TEST(Aliases, MustFit) {
  Net n(0);
  n.output(n.relu(n.input({8})));
  n.input({9});
  for (const std::vector<Alias>& aliases : {std::vector<Alias>{{0, 1}}, {{1, 0}}, {{0, 0}, {0, 0}}, {{0, 0, true}}})
    EXPECT_THROW(compile(n.graph(), h100(), {.aliases = aliases}), InputError);
}

// The same weights under any number of rows.
Graph layers(int64_t rows, int depth) {
  Net n(0);
  const TensorId input = n.input({rows, 256});
  n.random() = Random(1);
  TensorId x = input;
  for (int i = 0; i < depth; ++i) x = n.relu(int4_layer(n, n.relu(times(n, x, n.weights({256, 256}, 256))), 256));
  n.output(x);
  return with_shared_weights(n);
}

TEST(SharedWeights, HaveAtMostTwoLayoutsOnEveryTarget) {
  for (const Target& target : named_targets()) {
    for (const Precision precision : {Precision::kF32, Precision::kF32F16}) {
      std::vector<Bytes> copies;
      for (const int64_t rows : {1, 5, 40, 700}) {
        for (const Allocation& allocation : compile(layers(rows, 1), target, {.precision = precision}).allocations) {
          const auto is_it = [&](const Bytes& copy) { return known_equal(copy, allocation.contents); };
          if (allocation.contents.size() > 0 && std::ranges::none_of(copies, is_it))
            copies.push_back(allocation.contents);
        }
      }
      // The codes, their scales, and the floats once or twice.
      if (target.max_buffers < 12) continue;
      EXPECT_LE(copies.size(), 4) << target.name << " in " << name(precision);
    }
  }
}

TEST(SharedWeights, LeaveTheArenaIndependentOfDepth) {
  EXPECT_EQ(compile(layers(64, 2), h100(), {}).arena_bytes, compile(layers(64, 6), h100(), {}).arena_bytes);
}

TEST(SharedWeights, AreOnTheDeviceOnceAndOutliveTheirFirstProgram) {
  for (const TestDevice& device : test_devices()) {
    if (device.sampling > 1 || device.target.max_buffers < 12) continue;
    const auto buffers_of = [](const Executable& executable) {
      std::set<const Buffer*> buffers;
      for (const Launch& launch : executable.launches()) {
        for (const Binding& binding : launch.bindings) buffers.insert(binding.buffer);
      }
      return buffers;
    };
    auto first = std::make_unique<Executable>(*device.device, compile_for(device, layers(1, 1), {}));
    Executable second(*device.device, compile_for(device, layers(2, 1), {}));
    const std::set<const Buffer*> own = buffers_of(second);
    EXPECT_EQ(std::ranges::count_if(buffers_of(*first), [&](const Buffer* buffer) { return own.contains(buffer); }), 3)
        << device.name;
    first.reset();
    const std::vector<Bytes> inputs = {Bytes::of(Random(2).floats(512, -1, 1))};
    std::vector<float> result(512);
    second.write_input(0, inputs[0].as<std::byte>());
    second.run();
    second.read_output(0, std::as_writable_bytes(std::span(result)));
    EXPECT_EQ(compare(result, reference::run(layers(2, 1), inputs)[0].as<float>(), 1e-5), "") << device.name;
  }
}

}  // namespace
}  // namespace litefuse::test

// Small kernels with known answers, run on every test device and compiled by NVRTC for every named CUDA target.
#include "print/print.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "backends/cuda/compiler.h"
#include "base/error.h"
#include "base/half.h"
#include "ir/builder.h"
#include "ir/legalize/legalize.h"
#include "ops/test_devices.h"
#include "print/run_kernel.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

using enum ElementType;
using ir::Index;
using ir::KernelBuilder;
using ir::Memory;
using ir::Op;
using ir::Value;
using ir::Values;

Memory input(KernelBuilder& k, ElementType type) { return k.global(k.add_parameter({}), 0, type); }
Memory constant(KernelBuilder& k, ElementType type) { return k.global(k.add_parameter({.constant = true}), 0, type); }

Memory output(KernelBuilder& k, ElementType type) {
  k.release_dependents();
  k.await_inputs();
  return k.global(k.add_parameter({.written = true}), 0, type);
}

Values load(KernelBuilder& k, const Memory& memory, const Index& first, int count,
            const Value& guard = Value::boolean(true)) {
  Values values;
  for (int i = 0; i < count; ++i) values.push_back(k.load(memory, first + i, guard));
  return values;
}

template <typename T, typename Make>
std::vector<T> table(int count, const Make& make) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>(make(i));
  return values;
}

template <typename Make>
Bytes fp16_values(int count, const Make& make) {
  return Bytes::of(table<uint16_t>(count, [&](int i) { return float_to_half(static_cast<float>(make(i))); }));
}

template <typename T>
void expect_everywhere(const ir::Kernel& kernel, const std::vector<Bytes>& inputs, const std::vector<T>& expected,
                       bool needs_subgroups = false) {
  bool ran = false;
  for (const TestDevice& device : test_devices()) {
    if (device.target.name != device.device->target().name ||
        (needs_subgroups &&
         !(device.target.matrix && device.target.matrix->known_lanes && device.target.arithmetic.integer_mma_sums)))
      continue;
    ir::Kernel legal = kernel;
    ir::legalize(legal, device.target);
    EXPECT_EQ(run_kernel<T>(*device.device, legal, inputs, expected.size()), expected) << "on " << device.name;
    ran = true;
  }
  if (!ran) GTEST_SKIP() << "no device here can run this kernel";
}

using Floats = std::numeric_limits<float>;
constexpr std::array kAwkwardFloats = {0.0F,
                                       -0.0F,
                                       0.1F,
                                       16777216.0F,
                                       1e-7F,
                                       Floats::max(),
                                       Floats::min(),
                                       -1.0F / 3.0F,
                                       Floats::denorm_min(),
                                       Floats::infinity(),
                                       -Floats::infinity(),
                                       Floats::quiet_NaN()};

ir::Kernel constants_kernel() {
  KernelBuilder k("constants", 1, 1);
  k.store(output(k, kF32), 0, Values(kAwkwardFloats.begin(), kAwkwardFloats.end()));
  return k.finish(0);
}

TEST(Print, KeepsEveryBitOfAConstant) {
  expect_everywhere(constants_kernel(), {}, table<uint32_t>(kAwkwardFloats.size(), [](int i) {
                      return std::bit_cast<uint32_t>(kAwkwardFloats.at(i));
                    }));
}

// Thread t moves a vector of each width, reversed, unless t is 0: then it would read before the array, and gets zeros.
constexpr int kMovers = 4;

ir::Kernel widths_kernel(ElementType type) {
  KernelBuilder k("widths", kMovers, 1);
  const Memory from = input(k, type);
  const Memory to = output(k, type);
  int row = 0;
  for (int lanes = 1; lanes * byte_size(type) <= 16; lanes *= 2) {
    const Values values = load(k, from, (k.thread_id() - 1) * lanes, lanes, k.thread_id() >= 1);
    k.store(to, k.thread_id() * lanes + int64_t{64} * row++, Values(values.rbegin(), values.rend()));
  }
  return k.finish(0);
}

template <typename T, typename Make>
void expect_widths(ElementType type, const Make& make) {
  const std::vector<T> values = table<T>(64, make);
  std::vector<T> expected;
  for (size_t lanes = 1; lanes * sizeof(T) <= 16; lanes *= 2) {
    expected.resize(expected.size() + 64);
    T* row = &expected[expected.size() - 64];
    for (size_t t = 1; t < kMovers; ++t)
      std::reverse_copy(&values[(t - 1) * lanes], &values[t * lanes], row + t * lanes);
  }
  expect_everywhere(widths_kernel(type), {Bytes::of(values)}, expected);
}

TEST(Print, MovesEveryTypeInEveryWidth) {
  expect_widths<float>(kF32, [](int i) { return i * 0.37 - 5; });
  expect_widths<uint16_t>(kF16, [](int i) { return i * 401 + i % 2 * 0x8000; });
  expect_widths<int64_t>(kI64, [](int i) { return (i - 3) * 0x123456789LL; });
  expect_widths<int32_t>(kI32, [](int i) { return (i - 3) * 1000003; });
  expect_widths<int16_t>(kI16, [](int i) { return (i - 9) * 509; });
  expect_widths<int8_t>(kI8, [](int i) { return i * 7 - 100; });
  expect_widths<uint8_t>(kU8, [](int i) { return 255 - i * 3; });
  expect_widths<uint8_t>(kBool, [](int i) { return i % 3 == 0; });
}

ir::Kernel rounding_kernel() {
  KernelBuilder k("rounding", 1, 1);
  const Memory from = input(k, kF32);
  k.store(output(k, kF16), 0, load(k, from, 0, 7));
  return k.finish(0);
}

TEST(Print, RoundsToTheNearestHalf) {
  const std::vector<float> values = {2049, 2051, 65519, 65520, 0x1p-24F, 0x1p-25F, -0.1F};
  expect_everywhere<uint16_t>(rounding_kernel(), {Bytes::of(values)}, {0x6800, 0x6802, 0x7BFF, 0x7C00, 1, 0, 0xAE66});
}

ir::Kernel integers_kernel() {
  KernelBuilder k("integers", 1, 1);
  const Values x = load(k, input(k, kI32), 0, 3);
  const Value small = k.load(input(k, kI8), 0);
  k.store(output(k, kI32), 0,
          Values{x[0] + x[1], select(x[0] < x[0] + x[1], x[1], x[2]), x[2] / x[1], min(x[1], x[2]),
                 ir::apply(Op::kAbs, {x[2]}), cast(cast(x[2], kF32) * 0.5F, kI32), small,
                 max(x[2], Value::integer(std::numeric_limits<int32_t>::min()))});
  return k.finish(0);
}

TEST(Print, WrapsAndTruncatesIntegers) {
  constexpr int32_t kLimit = std::numeric_limits<int32_t>::max();
  expect_everywhere<int32_t>(integers_kernel(), {Bytes::of<int32_t>({kLimit, 2, -7}), Bytes::of<int8_t>({-128})},
                             {-kLimit, -7, -3, -7, 7, -3, -128, -7});
}

// The sums over rows of copied fp16 values, of which the last thread's are zeros.
ir::Kernel copies_kernel(int lanes) {
  KernelBuilder k("copies", 64, 2);
  const Memory from = constant(k, kF16);
  const Memory tile = k.shared(32, int64_t{64} * lanes * 2, kF16);
  const Index mine = k.thread_id() * lanes;
  k.prefetch(from, mine);
  k.store_or_copy(tile, mine, load(k, from, mine, lanes, k.thread_id() < 63));
  const Memory to = output(k, kF32);
  k.barrier();
  Values sum = {0.0F};
  k.loop(lanes, 1, sum, [&](const Index& i) { sum[0] = sum[0] + k.load(tile, (63 - k.thread_id()) * lanes + i); });
  k.when(k.workgroup_id() >= 1, [&] { k.store(to, k.thread_id(), sum); });
  return k.finish(0);
}

TEST(Print, CopiesToSharedMemory) {
  for (const int lanes : {2, 4, 8}) {
    expect_everywhere(copies_kernel(lanes), {fp16_values(63 * lanes, [&](int i) { return i / lanes + 1; })},
                      table<float>(64, [&](int t) { return t == 0 ? 0 : (64 - t) * lanes; }));
  }
}

// [16, 16] by [16, 8], in three ways that must agree. Each lane writes its sums where PTX's manual says they belong.
int left_element(int row, int k) { return (row * 5 + k * 3) % 11 - 5; }
int right_element(int k, int column) { return (k * 7 + column * k + column) % 13 - 6; }

ir::Kernel matrix_kernel() {
  KernelBuilder k("matrices", 32, 1);
  const Index lane = k.thread_id();
  const Memory tile = k.shared(0, 1024, kF16);
  const Memory rows = input(k, kF16);  // The left matrix, the right one, and the right one transposed.
  const Memory packed = constant(k, kF16);
  const Memory to = output(k, kF32);
  k.store_or_copy(tile, lane * 16, load(k, rows, lane * 16, 16));
  k.barrier();
  const Value left = k.matrix_load_rows(ir::Fragment::kLeft, tile, lane % 16 * 16 + lane / 16 * 8, false);
  const Values rights = {k.matrix_load_rows(ir::Fragment::kRight, tile, lane % 16 * 8 + 256, true),
                         k.matrix_load_rows(ir::Fragment::kRight, tile, lane % 8 * 16 + lane / 8 % 2 * 8 + 384, false),
                         k.matrix_load_packed(packed, lane * 4, 1)[0]};
  Value sums = k.matrix_zero();
  for (const Value& right : rights) sums = k.mma(left, right, sums);
  for (int i = 0; i < 4; ++i) {
    k.store(to, (lane / 4 + (i < 2 ? 0 : 8)) * 8 + lane % 4 * 2 + i % 2, Values{k.matrix_element(sums, i)});
  }
  k.store(to, lane + 128, Values{k.shuffle_xor(cast(lane.value(), kF32), 5)});
  return k.finish(32);
}

TEST(Print, MultipliesMatricesAndShuffles) {
  const Bytes rows = fp16_values(512, [](int i) {
    if (i < 256) return left_element(i / 16, i % 16);
    return i < 384 ? right_element(i / 8 % 16, i % 8) : right_element(i % 16, i / 16 % 8);
  });
  const Bytes packed =
      fp16_values(128, [](int i) { return right_element(i / 4 % 4 * 2 + i % 2 + i / 2 % 2 * 8, i / 16); });
  const auto expected = table<float>(160, [](int i) {
    int sum = 0;
    for (int k = 0; k < 16; ++k) sum += 3 * left_element(i / 8, k) * right_element(k, i % 8);
    return i < 128 ? sum : (i - 128) ^ 5;
  });
  expect_everywhere(matrix_kernel(), {rows, packed}, expected, true);
}

ir::Kernel limits_kernel() {
  KernelBuilder k("limits", 1, 1);
  const Values x = load(k, input(k, kF32), 0, 4);
  const auto one_if_nan = [](const Value& y) { return select(equal(y, y), 0.0F, 1.0F); };
  k.store(output(k, kF32), 0,
          Values{one_if_nan(min(x[0], x[1])), one_if_nan(max(x[1], x[0])), ir::apply(Op::kTanh, {x[2]}),
                 ir::apply(Op::kFastReciprocal, {x[2]}), ir::apply(Op::kFastExp2, {ir::apply(Op::kNeg, {x[2]})}),
                 ir::apply(Op::kRound, {x[3]})});
  return k.finish(0);
}

TEST(Print, KeepsThePromisesAtTheLimits) {
  expect_everywhere<float>(limits_kernel(), {Bytes::of<float>({NAN, 3, INFINITY, 2.5F})}, {1, 1, 1, 0, 0, 2});
}

TEST(PrintCuda, PrintsOnlyTheHelpersInUse) {
  const std::string moved = print_kernel(widths_kernel(kF16), named_target("a100"));
  for (const char* absent : {"#include", "cvt.", "mma.", "cp.async", "griddepcontrol", "if ("}) {
    EXPECT_EQ(moved.find(absent), std::string::npos) << absent << " in\n" << moved;
  }
  EXPECT_NE(print_kernel(copies_kernel(8), named_target("h100")).find("cp.async.cg"), std::string::npos);
  EXPECT_EQ(print_kernel(copies_kernel(8), named_target("t4")).find("cp.async"), std::string::npos);
}

ir::Kernel weights_kernel(bool early) {
  KernelBuilder k("weights", 1, 1);
  const Value weight = k.load(constant(k, kF32), 0);
  if (early) k.let(weight);
  k.store(output(k, kF32), 0, Values{weight});
  return k.finish(0);
}

TEST(PrintCuda, KeepsEarlyLoadsOffTheNonCoherentPath) {
  EXPECT_EQ(print_kernel(weights_kernel(true), named_target("h100")).find(".nc"), std::string::npos);
  EXPECT_NE(print_kernel(weights_kernel(false), named_target("h100")).find(".nc"), std::string::npos);
  expect_everywhere<float>(weights_kernel(true), {Bytes::of<float>({7})}, {7});
}

TEST(PrintCuda, IsAcceptedByNvrtc) {
  constexpr int kAnyDriver = 99000;
  const std::vector kernels = {constants_kernel(), widths_kernel(kF16), widths_kernel(kI8), widths_kernel(kI64),
                               rounding_kernel(),  integers_kernel(),   copies_kernel(2),   copies_kernel(8),
                               matrix_kernel(),    limits_kernel()};
  for (const Target& target : named_targets()) {
    if (target.language != Language::kCuda) continue;
    std::optional<cuda::Compiler> compiler;
    try {
      compiler = cuda::Compiler::find(target.architecture, kAnyDriver);
    } catch (const RunError& error) {
      GTEST_SKIP() << error.what();
    }
    for (const ir::Kernel& kernel : kernels) {
      EXPECT_FALSE(compiler->compile(kernel.name, print_kernel(kernel, target)).empty());
    }
  }
}

TEST(NamedTargets, ListsTheNamesForAnUnknownOne) {
  EXPECT_EQ(named_target("h100").compute_units, 132);
  try {
    named_target("h1000");
    ADD_FAILURE() << "the name was accepted";
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find("h100, a100"), std::string::npos);
  }
}

}  // namespace
}  // namespace litefuse::test

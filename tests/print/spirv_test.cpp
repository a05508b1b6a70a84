// What the SPIR-V printer builds by itself, on every Vulkan device.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ir/builder.h"
#include "ops/test_devices.h"
#include "print/run_kernel.h"

namespace litefuse::test {
namespace {

using enum ElementType;
using ir::KernelBuilder;
using ir::Memory;
using ir::Op;
using ir::Values;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Memory input(KernelBuilder& k, ElementType type) { return k.global(k.add_parameter({}), 0, type); }
Memory output(KernelBuilder& k, ElementType type) { return k.global(k.add_parameter({.written = true}), 0, type); }

class Spirv : public testing::Test {
 protected:
  void SetUp() override {
    for (const TestDevice& tested : test_devices()) {
      if (tested.target.language == Language::kSpirv && tested.target.name == tested.device->target().name) {
        devices.push_back(tested.device.get());
      }
    }
    if (devices.empty()) GTEST_SKIP() << "there is no Vulkan device";
  }

  // With `ys`, the op takes two operands.
  void expect_function(Op op, double (*exact)(double, double), double tolerance, const std::vector<float>& xs,
                       const std::vector<float>& ys = {}) {
    KernelBuilder k("function", 1, std::ssize(xs));
    const ir::Value x = k.load(input(k, kF32), k.workgroup_id());
    const ir::Value y = k.load(input(k, kF32), k.workgroup_id());
    k.store(output(k, kF32), k.workgroup_id(), Values{ys.empty() ? ir::apply(op, {x}) : ir::apply(op, {x, y})});
    const ir::Kernel kernel = k.finish(0);
    const std::vector<float>& others = ys.empty() ? xs : ys;
    for (Device* device : devices) {
      const auto got = run_kernel<float>(*device, kernel, {Bytes::of(xs), Bytes::of(others)}, xs.size());
      for (size_t i = 0; i < xs.size(); ++i) {
        const auto expected = static_cast<float>(exact(xs[i], others[i]));
        const double bound = std::max<double>(tolerance * std::abs(expected), std::numeric_limits<float>::min());
        ASSERT_TRUE(got[i] == expected || (std::isnan(got[i]) && std::isnan(expected)) ||
                    (std::isfinite(expected) && std::abs(got[i] - expected) <= bound))
            << "op " << static_cast<int>(op) << " of " << xs[i] << ", " << others[i] << " is " << got[i] << ", not "
            << expected;
      }
    }
  }

  std::vector<Device*> devices;
};

// Both signs of every size, and the special values.
std::vector<float> all_sizes() {
  std::vector<float> values = {0, 1, -1, kInfinity, -kInfinity, NAN};
  for (int i = -3000; i < 3000; ++i) {
    const auto size = static_cast<float>(std::exp2(i * (std::abs(i) < 2000 ? 0.004 : 0.04)));
    values.insert(values.end(), {size, -size});
  }
  return values;
}

TEST_F(Spirv, FunctionsArePreciseAtEverySize) {
  const std::vector<float> xs = all_sizes();
  expect_function(
      Op::kExp, [](double x, double) { return std::exp(x); }, 1e-6, xs);
  expect_function(
      Op::kLog, [](double x, double) { return std::log(x); }, 1e-6, xs);
  expect_function(
      Op::kSin, [](double x, double) { return std::sin(x); }, 1e-6, xs);
  expect_function(
      Op::kCos, [](double x, double) { return std::cos(x); }, 1e-6, xs);
  expect_function(
      Op::kTanh, [](double x, double) { return std::tanh(x); }, 1e-6, xs);
  expect_function(
      Op::kErf, [](double x, double) { return std::erf(x); }, 1e-6, xs);
}

TEST_F(Spirv, PowersAndQuotientsAreAsInC) {
  const std::vector<float> values = {0, 0.5F, 1, 2, 3, 4.25F, 6, -0.5F, -1, -2, -3, -4.25F, kInfinity, -kInfinity, NAN};
  std::vector<float> xs;
  std::vector<float> ys;
  for (const float x : values) {
    xs.insert(xs.end(), values.size(), x);
    ys.insert(ys.end(), values.begin(), values.end());
  }
  expect_function(
      Op::kPow, [](double x, double y) { return std::pow(x, y); }, 3e-6, xs, ys);
  expect_function(
      Op::kDiv, [](double x, double y) { return x / y; }, 2e-7, xs, ys);
}

TEST_F(Spirv, NeighboursStoreSingleFp16ValuesAndBytes) {
  constexpr int kThreads = 128;
  for (const ElementType narrow : {kF16, kI8}) {
    KernelBuilder k("neighbours", kThreads, 1);
    const Memory tile = k.shared(16, kThreads * byte_size(narrow), narrow);
    k.store(tile, k.thread_id(), Values{cast(k.thread_id().value(), ir::register_type(narrow))});
    k.barrier();
    k.store(output(k, kU8), k.thread_id(), Values{cast(k.load(tile, kThreads - 1 - k.thread_id()), kI32)});
    const ir::Kernel kernel = k.finish(0);
    for (Device* device : devices) {
      const auto got = run_kernel<uint8_t>(*device, kernel, {}, kThreads);
      for (int i = 0; i < kThreads; ++i) ASSERT_EQ(got[i], kThreads - 1 - i);
    }
  }
}

TEST_F(Spirv, RunsMoreWorkgroupsThanFitOneAxis) {
  constexpr int kGroups = 140001;
  constexpr int kSpare = 7;
  KernelBuilder k("many", 1, kGroups);
  k.store(output(k, kI32), k.workgroup_id(), Values{(k.workgroup_id() + 1).value()});
  const ir::Kernel kernel = k.finish(0);
  for (Device* device : devices) {
    const auto got = run_kernel<int32_t>(*device, kernel, {}, kGroups + kSpare);
    for (int i = 0; i < kGroups + kSpare; ++i) ASSERT_EQ(got[i], i < kGroups ? i + 1 : 0);
  }
}

TEST_F(Spirv, ShufflesWithinConsecutiveThreads) {
  constexpr int kThreads = 128;
  std::erase_if(devices, [](Device* device) { return device->target().subgroup_size == 0; });
  if (devices.empty()) GTEST_SKIP() << "no Vulkan device has subgroups of one size";
  for (Device* device : devices) {
    const int mask = device->target().subgroup_size - 1;
    KernelBuilder k("shuffles", kThreads, 1);
    k.store(output(k, kI32), k.thread_id(), Values{k.shuffle_xor(k.thread_id().value(), mask)});
    const auto got = run_kernel<int32_t>(*device, k.finish(mask + 1), {}, kThreads);
    for (int i = 0; i < kThreads; ++i) ASSERT_EQ(got[i], i ^ mask);
  }
}

}  // namespace
}  // namespace litefuse::test

// What WGSL and WebGPU forbid or leave open, and the passes that make up for it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/compile.h"
#include "ir/builder.h"
#include "ir/legalize/legalize.h"
#include "ops/test_devices.h"
#include "print/print.h"
#include "print/run_kernel.h"
#include "selftest/net.h"
#include "target/named_targets.h"
#include "target/webgpu.h"

namespace litefuse::test {
namespace {

using enum ElementType;

template <typename T>
void expect_on_webgpu(const ir::Kernel& kernel, const std::vector<Bytes>& inputs, const std::vector<T>& expected) {
  bool ran = false;
  for (const TestDevice& device : test_devices()) {
    if (device.target.language != Language::kWgsl) continue;
    ir::Kernel legal = kernel;
    ir::legalize(legal, device.target);
    EXPECT_EQ(run_kernel<T>(*device.device, legal, inputs, expected.size()), expected) << "on " << device.name;
    ran = true;
  }
  if (!ran) GTEST_SKIP() << "there is no WebGPU device";
}

// Reverses its input if the first value of that is positive, which it learns from shared memory.
ir::Kernel branching_kernel() {
  ir::KernelBuilder k("branching", 4, 1);
  const ir::Memory from = k.global(k.add_parameter({}), 0, kI32);
  const ir::Memory to = k.global(k.add_parameter({.written = true}), 0, kI32);
  const ir::Memory first = k.shared(0, 16, kI32);
  const ir::Memory second = k.shared(16, 16, kI32);
  k.store(first, k.thread_id(), ir::Values{k.load(from, k.thread_id())});
  k.barrier();
  k.when(ir::Value::integer(0) < k.load(first, 0), [&] {
    k.store(second, 3 - k.thread_id(), ir::Values{k.load(first, k.thread_id())});
    k.barrier();
    k.store(to, k.thread_id(), ir::Values{k.load(second, k.thread_id())});
  });
  return k.finish(0);
}

TEST(Wgsl, MakesABranchAroundABarrierUniform) {
  EXPECT_NE(print_kernel(branching_kernel(), named_target("webgpu")).find("workgroupUniformLoad"), std::string::npos);
  expect_on_webgpu<int32_t>(branching_kernel(), {Bytes::of<int32_t>({1, 2, 3, 4})}, {4, 3, 2, 1});
  expect_on_webgpu<int32_t>(branching_kernel(), {Bytes::of<int32_t>({0, 2, 3, 4})}, {0, 0, 0, 0});
}

TEST(Wgsl, RoundsAtEachOp) {
  ir::KernelBuilder k("roundings", 1, 1);
  const ir::Memory from = k.global(k.add_parameter({}), 0, kF32);
  const ir::Value x = k.load(from, 0);
  const ir::Value square = k.load(from, 1);
  k.store(k.global(k.add_parameter({.written = true}), 0, kF32), 0,
          ir::Values{x * x - square, x + 0x1p24F - 0x1p24F, k.load(from, 2) / 41.0F, x * 0x1p127F * 4.0F * 0x1p-126F});
  constexpr float kValue = 2.1F;
  expect_on_webgpu<float>(k.finish(0), {Bytes::of<float>({kValue, kValue * kValue, 41})}, {0, 2, 1, INFINITY});
}

TEST(Wgsl, RunsMoreWorkgroupsThanFitInARow) {
  constexpr int kWorkgroups = 65535 + 7;
  ir::KernelBuilder k("rows", 1, kWorkgroups);
  k.store(k.global(k.add_parameter({.written = true}), 0, kI32), k.workgroup_id(),
          ir::Values{k.workgroup_id().value()});
  std::vector<int32_t> expected(kWorkgroups + 10);
  std::iota(expected.begin(), expected.begin() + kWorkgroups, 0);
  expect_on_webgpu(k.finish(0), {}, expected);
}

TEST(WebGpuTarget, ShufflesOnlyWithinTheLeastSubgroup) {
  const auto size = [](const char* vendor, int least, int most) {
    return describe_webgpu({.vendor = vendor, .min_subgroup_size = least, .max_subgroup_size = most}).subgroup_size;
  };
  EXPECT_EQ(size("nvidia", 0, 0), 0);
  EXPECT_EQ(size("nvidia", 4, 128), 32);
  EXPECT_EQ(size("intel", 4, 128), 8);
  EXPECT_EQ(size("intel", 16, 32), 16);
  EXPECT_EQ(size("qualcomm", 64, 128), 32);
  EXPECT_EQ(size("arm", 4, 128), 0);
  EXPECT_EQ(size("google", 4, 4), 4);
}

TEST(WebGpuBindings, NoDispatchBindsAWrittenBufferTwice) {
  Net net(1);
  const TensorId first = net.conv(net.input({1, 16, 16, 8}), 8, {same(3), same(3)});
  const TensorId second = net.conv(net.relu(first), 8, {same(3), same(3)});
  const TensorId joined = net.concat(3, {first, second, net.relu6(second)});
  net.output(net.conv(net.conv(joined, 8, {same(3), same(3)}), 8, {same(3), same(3)}));
  const auto count_conflicts = [&](const Target& target, uint64_t seed) {
    const Program program = compile(net.graph(), target, {.shuffle_seed = seed});
    int conflicts = 0;
    for (const Dispatch& dispatch : program.dispatches) {
      const std::vector<ir::Parameter>& parameters = program.kernels[dispatch.kernel].parameters;
      EXPECT_EQ(parameters.size(), dispatch.arguments.size());
      for (size_t i = 0; i < parameters.size(); ++i) {
        const auto uses =
            std::ranges::count(dispatch.arguments, dispatch.arguments[i].allocation, &Argument::allocation);
        conflicts += parameters[i].written && uses > 1 ? 1 : 0;
      }
    }
    return conflicts;
  };
  Target lenient = named_target("webgpu");
  lenient.exclusive_writes = false;
  EXPECT_GT(count_conflicts(lenient, 0), 0);
  for (uint64_t seed = 0; seed < 4; ++seed) EXPECT_EQ(count_conflicts(named_target("webgpu"), seed), 0);
}

}  // namespace
}  // namespace litefuse::test

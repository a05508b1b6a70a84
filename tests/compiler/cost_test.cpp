// What the cost model must say whatever its fitted coefficients are, and what follows for tensor cores.
#include "compiler/cost/cost.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "compiler/compile.h"
#include "print/print.h"
#include "selftest/net.h"
#include "target/named_targets.h"

namespace litefuse::compiler {
namespace {

Graph gemm(int64_t m, int64_t n, int64_t k) {
  test::Net net(1);
  net.output(net.dense(net.relu(net.dense(net.input({m, k}), k)), n));
  return net.graph();
}

double predicted_us(const Graph& graph, const Target& target, const CompileOptions& options = {}) {
  double total = 0;
  for (const Dispatch& dispatch : compile(graph, target, options).dispatches) total += dispatch.predicted_us;
  return total;
}

TEST(CostModel, OccupancyIsBoundByTheScarcestResource) {
  Target target;
  target.shared_bytes_per_unit = 100 * 1024;
  EXPECT_EQ(resident_workgroups(target, 32, 0, 16), 32);          // Workgroups.
  EXPECT_EQ(resident_workgroups(target, 512, 0, 16), 4);          // Threads.
  EXPECT_EQ(resident_workgroups(target, 128, 0, 168), 3);         // Registers.
  EXPECT_EQ(resident_workgroups(target, 128, 20 * 1024, 16), 4);  // Shared memory, of which the driver takes some.
  EXPECT_EQ(resident_workgroups(target, 1024, 200 * 1024, 248), 1);
}

TEST(CostModel, TimeIsAWeightedSumOfCounts) {
  Work coefficients;
  coefficients[kLaunches] = 2;
  coefficients[kBarriers] = 0.25;
  Work work;
  work[kLaunches] = 1;
  work[kBarriers] = 4;
  Work more;
  more[kBarriers] = 8;
  EXPECT_EQ(microseconds(work, coefficients), 3);
  EXPECT_EQ(microseconds(work += more, coefficients), 5);
}

TEST(CostModel, NoCoefficientIsNegativeAndNoLaunchIsFree) {
  for (const Target& target : named_targets()) {
    for (const bool stores_fp16 : {false, true}) {
      Work coefficients = cost_coefficients(target, stores_fp16);
      EXPECT_GT(coefficients[kLaunches], 0) << target.name;
      for (const double coefficient : coefficients.counts)
        EXPECT_TRUE(std::isfinite(coefficient) && coefficient >= 0) << target.name;
    }
  }
}

TEST(CostModel, MoreWorkAndFewerComputeUnitsTakeLonger) {
  for (const char* name : {"h100", "apple", "adreno"}) {
    Target target = named_target(name);
    const double large = predicted_us(gemm(4096, 128, 128), target);
    EXPECT_GT(large, predicted_us(gemm(64, 128, 128), target)) << name;
    target.compute_units = 1;
    EXPECT_GT(predicted_us(gemm(4096, 128, 128), target), large) << name;
  }
}

TEST(CostModel, TensorCoresWinALargeGemm) {
  const Graph graph = gemm(2048, 512, 512);
  const Target& target = named_target("a100");
  EXPECT_LT(2 * predicted_us(graph, target, {.precision = Precision::kF32F16}),
            predicted_us(graph, target, {.precision = Precision::kF32F16, .variant = Variant::kBlocked}));
}

TEST(CostModel, ChoosesWgmmaForALargeGemmOnHopperAlone) {
  const auto uses_wgmma = [](const char* name, Precision precision) {
    const Target& target = named_target(name);
    return std::ranges::any_of(compile(gemm(4096, 1024, 1024), target, {.precision = precision}).kernels,
                               [&](const ir::Kernel& kernel) {
                                 return print_kernel(kernel, target).find("wgmma.mma_async") != std::string::npos;
                               });
  };
  EXPECT_TRUE(uses_wgmma("h100", Precision::kF32F16));
  EXPECT_TRUE(uses_wgmma("h100", Precision::kF16));
  EXPECT_TRUE(uses_wgmma("h100", Precision::kF32));
  EXPECT_FALSE(uses_wgmma("a100", Precision::kF32F16));
}

}  // namespace
}  // namespace litefuse::compiler

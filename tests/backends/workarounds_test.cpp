// The workarounds on the drivers that are present, whether they need them or not, at the edges of their ranges.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "backends/run_graph.h"
#include "device/submissions.h"
#include "ir/builder.h"
#include "ir/legalize/legalize.h"
#include "print/run_kernel.h"
#include "runtime/devices.h"
#include "selftest/cases.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

using enum ElementType;
using enum Function;

class Workarounds : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const BackendSurvey& survey = survey_backend(GetParam());
    if (survey.devices.empty()) GTEST_SKIP() << survey.problem;
    device = survey.devices[0].open();
  }

  void change_target(const std::function<void(Target&)>& change) const {
    Target target = device->target();
    change(target);
    device->set_target(target);
  }

  std::unique_ptr<Device> device;
};

TEST_P(Workarounds, WordPairsComputeAsInt64) {
  constexpr int64_t kCount = 64;
  std::vector<int64_t> values = {0,
                                 1,
                                 -1,
                                 INT64_MIN,
                                 INT64_MAX,
                                 INT32_MIN,
                                 INT32_MAX,
                                 1LL << 31,
                                 UINT32_MAX,
                                 1LL << 32,
                                 -(1LL << 32),
                                 31,
                                 32,
                                 63,
                                 (1LL << 40) + (1 << 16),
                                 (1LL << 40) + (1 << 16) + 1,
                                 -(1LL << 40) - (1 << 16) - 1};
  for (std::mt19937_64 random(1); std::ssize(values) < kCount;)
    values.push_back(static_cast<int64_t>(random()) >> values.size());  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  Graph graph;
  const TensorId x = graph.add_input(kI64, {kCount, 1});
  const TensorId y = graph.add_input(kI64, {kCount});
  const auto apply = [&](op::Elementwise function, std::vector<TensorId> inputs) {
    return graph.add_op(function, std::move(inputs));
  };
  for (const Function function : {kAdd, kSub, kMul, kDiv, kFloorMod, kMin, kShiftRight, kLessEqual, kEqual})
    graph.outputs.push_back(apply({function}, {x, y}));
  graph.outputs.push_back(apply({kCast, kF32}, {y}));
  graph.outputs.push_back(apply(
      {kCast, kI64},
      {apply({kCast, kF32}, {apply({kDiv}, {y, graph.add_constant(kI64, {1}, Bytes::of(std::vector<int64_t>{3}))})})}));
  graph.outputs.push_back(graph.add_op(op::Reduce{Reduction::kSum, {0}}, {graph.outputs[2]}));
  change_target([](Target& target) { target.int64 = false; });
  const std::vector inputs(2, Bytes::of(values));
  const Outputs actual = run_on_device(*device, graph, inputs);
  const Outputs expected = run_on_reference(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(actual[i] == expected[i]) << "output " << i;
}

TEST_P(Workarounds, DivisionOfSignificandsIsExact) {
  constexpr int64_t kCount = 128;
  std::vector<float> values = {0, 1,     -1,      41,      0.1F, -0.3F,    3,         21,
                               7, 1e30F, -1e-30F, 0x1p24F, 3e7F, INFINITY, -INFINITY, NAN};
  for (Random random(1); std::ssize(values) < kCount;)
    values.push_back(std::ldexp(random.floats(1, -1, 1)[0], static_cast<int>(random.between(-30, 30))));
  Graph graph;
  const std::vector operands = {graph.add_input(kF32, {kCount, 1}), graph.add_input(kF32, {kCount})};
  for (const Function function : {kDiv, kFloorDiv, kFloorMod})
    graph.outputs.push_back(graph.add_op(op::Elementwise{function}, operands));
  change_target([](Target& target) { target.arithmetic.rounded_division = false; });
  const std::vector inputs(2, Bytes::of(values));
  const Outputs actual = run_on_device(*device, graph, inputs);
  const Outputs expected = run_on_reference(graph, inputs);
  for (size_t output = 0; output < expected.size(); ++output) {
    const Bytes got = Bytes::of(actual[output]);
    const Bytes wanted = Bytes::of(expected[output]);
    for (int64_t i = 0; i < kCount * kCount; ++i) {
      const float a = got.as<float>()[i];
      const float b = wanted.as<float>()[i];
      if (std::fpclassify(b) == FP_SUBNORMAL) continue;                                  // A device may flush it.
      if (output == 1 && std::abs(b) >= 0x1p25F && a == std::nextafter(b, a)) continue;  // See floor_divide.
      ASSERT_TRUE(a == b || (std::isnan(a) && std::isnan(b)))
          << fmt::format("output {} of {} and {} is {}, not {}", output, values[i / kCount], values[i % kCount], a, b);
    }
  }
}

TEST_P(Workarounds, ALaunchInPartsGivesTheSameBits) {
  Net net(1);
  net.output(net.pointwise(
      net.pool(Reduction::kMax, net.conv(net.input({1, 64, 64, 8}), 8, {same(3), same(3)}), {same(5), same(5)}), 4));
  const std::vector inputs = {Bytes::of(net.input_values()[0])};
  change_target([](Target& target) { target.max_submission_flops = 3e5; });
  Executable executable(*device, compile(net.graph(), device->target(), {}), {.poison = true});
  ASSERT_GT(split_into_submissions(executable.launches(), device->target()).size(), executable.launches().size());
  const Outputs in_parts = run_loaded(executable, net.graph(), inputs);
  EXPECT_GT(device->record(executable.launches())->time(2), 0);
  change_target([](Target& target) { target.max_submission_flops = 0; });
  EXPECT_TRUE(in_parts == run_on_device(*device, net.graph(), inputs));
}

// Two nested loops, each of which is short.
ir::Kernel counting_kernel(int64_t outer, int64_t inner) {
  ir::KernelBuilder k("count", 1, 1);
  const ir::Memory step = k.global(k.add_parameter({}), 0, kI32);
  ir::Values count = {ir::Value::integer(0)};
  k.await_inputs();
  k.loop(outer, 1, count, [&](const ir::Index&) {
    k.loop(inner, 1, count, [&](const ir::Index&) { count[0] = count[0] + k.load(step, 0); });
  });
  k.store(k.global(k.add_parameter({.written = true}), 0, kI32), 0, count);
  return k.finish(0);
}

TEST_P(Workarounds, LoopsAreRefusedJustWhereTheyWouldEndEarly) {
  for (const int64_t outer : {250, 260}) {
    ir::Kernel kernel = counting_kernel(outer, 256);
    if (run_kernel<int32_t>(*device, kernel, {Bytes::of(std::vector{1})}, 1)[0] == outer * 256) {
      EXPECT_NO_THROW(ir::legalize(kernel, device->target()));
    } else {
      EXPECT_THROW(ir::legalize(kernel, device->target()), RunError);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Drivers, Workarounds, testing::Values("cuda", "metal", "vulkan", "opencl"),
                         [](const auto& test) { return test.param; });

TEST(Limits, PlansKeepWithinLoopIterationsAndBindings) {
  Target target = named_target("small-opencl");
  target.is_cpu = true;
  target.max_loop_iterations = 65535;
  target.max_buffers = 4;
  std::vector<Case> cases = exact_cases(40);
  cases.push_back({"long_convolution", [](Net& n) {
                     return n.conv(n.resize(n.input({1, 8, 8, 32}), {512, 512}), 32, {same(5), same(5)});
                   }});
  cases.push_back({"deep_matmul", [](Net& n) { return n.matmul(n.input({8, 1 << 18}), n.input({1 << 18, 8})); }});
  for (const Case& each : cases) {
    Net net(1);
    net.output(each.build(net));
    // Compiling throws for a kernel that loops too often.
    for (const ir::Kernel& kernel : compile(net.graph(), target, {}).kernels)
      EXPECT_LE(kernel.parameters.size(), 4) << each.name;
  }
}

TEST(Limits, SubmissionsKeepWithinFlopsAndLaunches) {
  const std::vector<Launch> launches = {{.workgroups = 1, .flops = 1},
                                        {.workgroups = 1, .flops = 1},
                                        {.workgroups = 1, .flops = 1},
                                        {.workgroups = 5, .flops = 20}};
  EXPECT_EQ(split_into_submissions(launches, {}).size(), 1);
  EXPECT_EQ(split_into_submissions(launches, {.max_submission_flops = 12, .max_submission_launches = 2}),
            (std::vector<Submission>{{{0, 0, 1}, {1, 0, 1}}, {{2, 0, 1}}, {{3, 0, 3}}, {{3, 3, 2}}}));
}

}  // namespace
}  // namespace litefuse::test

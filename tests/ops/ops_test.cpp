// Runs every case through the compiler on the devices present, and compares it with the reference.
//
//   --gtest_filter='Blocks/*'     picks cases
//   LITEFUSE_TEST_DEVICES=cuda    picks devices; see test_devices.h
//   LITEFUSE_TEST_ALL=N           runs the whole matrix of trials.h, with N shuffle seeds; without it, each case gets
//                                 a fixed sample of it
//   LITEFUSE_TEST_GRAPHS=N        sets the number of random graphs
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/half.h"
#include "base/hash.h"
#include "compiler/compile.h"
#include "emulator/emulator.h"
#include "ops/trials.h"
#include "print/print.h"
#include "reference/reference.h"
#include "runtime/exec/executable.h"
#include "runtime/settings.h"
#include "selftest/cases.h"
#include "selftest/comparison.h"
#include "selftest/options.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

int random_graphs() { return std::stoi(environment("LITEFUSE_TEST_GRAPHS").value_or(std::to_string(kRandomGraphs))); }

// `tried` holds the kernels that have run on each device: a variant that changes nothing needs no run of its own.
using Tried = std::map<const Device*, std::vector<std::vector<ir::Kernel>>>;

void check(const Graph& graph, const Trial& trial, const Data& data, Tried& tried) {
  const Precision precision = trial.options.precision;
  Program program;
  std::string fault;
  try {
    program = compile(graph, trial.device->target, trial.options);
    if (trial.device->adapt) std::ranges::for_each(program.kernels, trial.device->adapt);
    auto& programs = tried[trial.device->device.get()];
    if (std::ranges::count(programs, program.kernels) > 0) return;
    programs.push_back(program.kernels);
    fault = run_and_compare(*trial.device->device, program, data, tolerance(precision));
  } catch (const std::exception& error) {
    fault = error.what();
  }
  if (fault.empty()) return;
  ADD_FAILURE() << fmt::format("{} {}: {}{}", ::testing::UnitTest::GetInstance()->current_test_info()->name(),
                               describe(trial), fault, describe(program));
}

class OpCase : public ::testing::TestWithParam<Case> {};

TEST_P(OpCase, Matches) {
  if (test_devices().empty()) GTEST_SKIP() << "there is no device, and " << emulator::why_unavailable().value_or("");
  const uint64_t seed = seed_of(GetParam().name);
  Net net(seed);
  net.output(GetParam().build(net));

  std::map<Precision, Data> answers;
  Tried tried;
  for (const Trial& trial : exhaustive_seeds() > 0 ? all_trials(net.graph(), exhaustive_seeds())
                                                   : sampled_trials(net.graph(), Random(~seed))) {
    if (!can_match(net, trial.options)) continue;
    Data& data = answers[trial.options.precision];
    if (data.outputs.empty()) {
      data.inputs = inputs_for(net, trial.options.precision);
      data.outputs = reference::run(net.graph(), data.inputs);
    }
    check(net.graph(), trial, data, tried);
  }
  if (HasFailure()) std::puts(describe(net.graph()).c_str());
}

const auto kCaseName = [](const auto& info) { return info.param.name; };
using ::testing::ValuesIn;

INSTANTIATE_TEST_SUITE_P(Convolutions, OpCase, ValuesIn(convolution_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Matmuls, OpCase, ValuesIn(matmul_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Elementwise, OpCase, ValuesIn(elementwise_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Reductions, OpCase, ValuesIn(reduction_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Movements, OpCase, ValuesIn(movement_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Blocks, OpCase, ValuesIn(block_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Attention, OpCase, ValuesIn(attention_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Edges, OpCase, ValuesIn(edge_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(NonFinite, OpCase, ValuesIn(non_finite_cases()), kCaseName);
INSTANTIATE_TEST_SUITE_P(Random, OpCase, ValuesIn(random_cases(random_graphs())), kCaseName);
INSTANTIATE_TEST_SUITE_P(Exact, OpCase, ValuesIn(exact_cases(random_graphs())), kCaseName);

// The op cases take a variant only where it fits. This layer fits them all, so none can drop out of the tests unseen.
TEST(ForcedVariant, IsTakenAndRight) {
  if (test_devices().empty()) GTEST_SKIP() << "there is no device, and " << emulator::why_unavailable().value_or("");
  Net net(1);
  net.output(net.conv(net.input({1, 8, 8, 32}), 32, {same(3), same(3)}));
  Data data{inputs_for(net, Precision::kF32F16)};
  data.outputs = reference::run(net.graph(), data.inputs);
  Tried tried;
  for (const Trial& trial : all_trials(net.graph(), 0)) {
    const CompileOptions& options = trial.options;
    if (!options.variant || options.precision != Precision::kF32F16 || options.storage != Storage::kBuffer) continue;
    const Program program = compile(net.graph(), trial.device->target, options);
    const auto takes_it = [&](const Dispatch& each) { return std::ranges::count(each.variants, options.variant) > 0; };
    EXPECT_TRUE(std::ranges::any_of(program.dispatches, takes_it)) << describe(trial) << describe(program);
    check(net.graph(), trial, data, tried);
  }
}

// Generating code takes a small part of the time to run it, so it can meet many more graphs.
TEST(RandomGraphs, CompileForEveryTarget) {
  constexpr size_t kMaxCodeBytes = 200'000;  // Drivers take minutes for much more.
  for (const Case& each : exact_cases(20 * random_graphs())) {
    Net net(seed_of(each.name));
    net.output(each.build(net));
    Random& random = net.random();
    const Target& target = named_targets()[random.between(0, std::ssize(named_targets()) - 1)];
    const CompileOptions options = {.precision = static_cast<Precision>(random.between(0, 2)),
                                    .shuffle_seed = static_cast<uint64_t>(random.between(0, 2))};
    try {
      for (const ir::Kernel& kernel : compile(net.graph(), target, options).kernels)
        EXPECT_LT(print_kernel(kernel, target).size(), kMaxCodeBytes) << each.name;
    } catch (const std::exception& error) {
      ADD_FAILURE() << fmt::format("{} for {} in {} with seed {}: {}\n{}", each.name, target.name,
                                   name(options.precision), options.shuffle_seed, error.what(), describe(net.graph()));
    }
  }
}

TEST(OpHarness, NoticesEveryKindOfWrongNumber) {
  const std::vector<float> expected(10000, 1);
  const auto with_first = [&](float value) {
    std::vector<float> got = expected;
    got[0] = value;
    return compare(got, expected, 3e-3);
  };
  EXPECT_EQ(with_first(1.01F), "");
  EXPECT_NE(with_first(1.1F), "");
  EXPECT_NE(with_first(NAN), "");
  EXPECT_NE(with_first(INFINITY), "");
  EXPECT_NE(compare(std::vector<float>(10000, 1.01F), expected, 3e-3), "");
  EXPECT_NE(compare(std::vector{1.0F}, std::vector{INFINITY}, 3e-3), "");
  EXPECT_NE(compare(std::vector{1.0F}, std::vector{NAN}, 3e-3), "");
}

}  // namespace
}  // namespace litefuse::test

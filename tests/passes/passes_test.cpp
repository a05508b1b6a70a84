// Holds every pass against the CPU reference on the graphs of cases.h, and tests what runs the passes.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/os.h"
#include "base/scratch.h"
#include "graph/text.h"
#include "passes/cases.h"
#include "passes/rewrite.h"
#include "reference/reference.h"

namespace litefuse::test {

Axes random_order(Random& random, size_t count) {
  Axes order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = std::ssize(order) - 1; i > 0; --i) std::swap(order[i], order[random.between(0, i)]);
  return order;
}

namespace {

std::vector<PassCase> cases_for(std::string_view pass) {
  std::vector<PassCase> found;
  for (const auto& cases :
       {view_pass_cases(), matmul_pass_cases(), window_pass_cases(), quantized_pass_cases(), recurrence_pass_cases()}) {
    for (const PassCase& each : cases) {
      if (each.pass == pass) found.push_back(each);
    }
  }
  return found;
}

const passes::Pass& pass_named(std::string_view name) {
  return *std::ranges::find(passes::all_passes(), name, &passes::Pass::name);
}

// Any value inside a pattern may also be an output, or have another reader.
void share_intermediates(Net& net) {
  Random& random = net.random();
  while (!net.graph().ops.empty() && random.one_in(3)) {
    const TensorId value = net.graph().ops[random.between(0, std::ssize(net.graph().ops) - 1)].output;
    net.output(random.one_in(2) ? value : net.reshape(value, {element_count(net.shape(value))}));
  }
}

std::vector<Bytes> draw_inputs(Net& net, bool finite_only) {
  Random& random = net.random();
  std::vector<Bytes> inputs;
  for (std::vector<float> values : net.input_values()) {
    if (!finite_only && !values.empty() && random.one_in(6))
      values[random.between(0, std::ssize(values) - 1)] = random.pick<float>({NAN, INFINITY, -INFINITY});
    inputs.push_back(Bytes::of(std::move(values)));
  }
  return inputs;
}

// What is wrong, or nothing.
std::string compare(ElementType type, const Bytes& actual, const Bytes& expected, double tolerance) {
  if (actual.size() != expected.size()) return "its size differs";
  if (!is_float(type)) return std::ranges::equal(actual.as<std::byte>(), expected.as<std::byte>()) ? "" : "it differs";
  double largest = 1;
  for (const float value : expected.as<float>()) {
    if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
  }
  for (size_t i = 0; i < expected.as<float>().size(); ++i) {
    const float got = actual.as<float>()[i];
    const float wanted = expected.as<float>()[i];
    if (got == wanted || (std::isnan(got) && std::isnan(wanted)) || std::abs(got - wanted) <= tolerance * largest)
      continue;
    return fmt::format("[{}] is {}, not {}", i, got, wanted);
  }
  return "";
}

void expect_results(const Graph& graph, const std::vector<Bytes>& inputs, const std::vector<Bytes>& expected,
                    double tolerance) {
  const std::vector<Bytes> actual = reference::run(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(compare(graph.tensors[graph.outputs[i]].type, actual[i], expected[i], tolerance), "")
        << "in output " << i << " of\n"
        << to_string(graph);
  }
}

// Gives whether the pass changed the graph.
bool check_graph(const PassCase& test_case, Net& net) {
  const std::vector<Bytes> inputs = draw_inputs(net, test_case.finite_only);
  const std::vector<Bytes> expected = reference::run(net.graph(), inputs);
  const passes::Pass& pass = pass_named(test_case.pass);
  const passes::Pass& normalize = pass_named("normalize");

  Graph alone = net.graph();
  if (&pass > &normalize) passes::run_pass(normalize, alone, test_case.options);
  const std::string before = to_string(alone);
  passes::run_pass(pass, alone, test_case.options);
  expect_results(alone, inputs, expected, test_case.tolerance);

  Graph whole = net.graph();
  passes::run_all(whole, test_case.options);
  if (!testing::Test::HasFailure()) expect_results(whole, inputs, expected, std::max(test_case.tolerance, kReordered));
  return to_string(alone) != before;
}

class EachPass : public testing::TestWithParam<std::string> {};

TEST_P(EachPass, KeepsEveryResult) {
  const int times = std::stoi(environment("LITEFUSE_TEST_PASSES").value_or("1"));
  const std::vector<PassCase> cases = cases_for(GetParam());
  ASSERT_FALSE(cases.empty()) << "the pass has no case in tests/passes";
  for (const PassCase& test_case : cases) {
    const int graphs = test_case.graphs * times;
    int changed = 0;
    for (int seed = 0; seed < graphs; ++seed) {
      Net net(seed);
      test_case.build(net);
      share_intermediates(net);
      try {
        changed += check_graph(test_case, net) ? 1 : 0;
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ":\n" << to_string(net.graph());
    }
    EXPECT_GE(changed, graphs / 10) << "too few graphs have the pattern";
    EXPECT_GE(graphs - changed, graphs / 10) << "too few graphs miss the pattern";
  }
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const passes::Pass& pass : passes::all_passes()) names.emplace_back(pass.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Passes, EachPass, testing::ValuesIn(pass_names()),
                         [](const auto& test) { return test.param; });

Graph padded_convolution() {
  Net n(1);
  n.output(n.op(op::Conv{{valid(3)}}, {n.pad(n.input({1, 4, 2}), {0, 1, 0}, {0, 2, 0}), n.constant({5, 3, 2})}));
  return n.graph();
}

std::string error_of(const passes::Pass& pass) {
  Graph graph = padded_convolution();
  try {
    passes::run_pass(pass, graph, {});
  } catch (const InternalError& error) {
    return error.what();
  }
  return "";
}

TEST(Passes, OneThatBreaksTheGraphIsNamed) {
  EXPECT_EQ(error_of({"drop_op", [](Graph& graph, const passes::Options&) { graph.ops.erase(graph.ops.begin()); }}),
            "internal error: an op reads a tensor before it is made, after the pass drop_op");
  EXPECT_EQ(error_of({"swap_output", [](Graph& graph, const passes::Options&) { graph.outputs = graph.inputs; }}),
            "internal error: an input or an output changed its type or size, after the pass swap_output");
}

TEST(Passes, ARuleMayGiveATensorAgain) {
  Net n(1);
  const TensorId x = n.input({3});
  n.output(n.add(n.output(n.apply(Function::kAbs, x)), n.output(n.apply(Function::kAbs, x))));
  Graph graph = n.graph();
  std::optional<TensorId> shared;
  passes::rewrite_ops(graph, [&](const Op& op, const passes::ProducerOf&) -> std::optional<TensorId> {
    if (!passes::applies(&op, Function::kAbs)) return std::nullopt;
    if (!shared) shared = graph.add_op(op.attributes, op.inputs);
    return shared;
  });
  verify(graph);
  ASSERT_EQ(graph.ops.size(), 2U);
  EXPECT_EQ(graph.ops[1].inputs, std::vector(2, graph.ops[0].output));
  EXPECT_EQ(graph.outputs[0], graph.outputs[1]);
}

TEST(Passes, DumpTheGraphAfterEachThatChangesIt) {
  const std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / "litefuse_graph_dumps";
  std::filesystem::remove_all(folder);
  test::set_variable("LITEFUSE_DUMP_GRAPHS", os::path_string(folder));
  Graph graph = padded_convolution();
  passes::run_all(graph, {});
  test::set_variable("LITEFUSE_DUMP_GRAPHS", "");

  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  std::ranges::sort(files);
  ASSERT_EQ(files.size(), 2U);
  EXPECT_TRUE(files[0].string().ends_with("_00_input.txt"));
  EXPECT_TRUE(files[1].string().ends_with("_fold_padding.txt"));
  EXPECT_EQ(read_whole_file(files[0].string()),
            "%0: float32 [1, 4, 2] = input 0\n"
            "%1: float32 [1, 7, 2] = pad(%0) before [0, 1, 0] value 0  # pad, op 0\n"
            "%2: float32 [5, 3, 2] = constant\n"
            "%3: float32 [1, 5, 5] = conv(%1, %2) window (size 3) groups 1  # conv, op 1\n"
            "output 0 = %3\n");
  EXPECT_NE(read_whole_file(files[1].string()).find("conv(%0, %1) window (size 3 pad 1 2)"), std::string::npos);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace litefuse::test

// Cases small enough to check by hand, through the experimental graph builder, on each device and storage.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "litefuse/experimental.h"
#include "ops/test_devices.h"
#include "selftest/options.h"

namespace litefuse::experimental {
namespace {

using Values = std::vector<double>;

std::vector<float> tabulate(int count, float (*function)(float)) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(static_cast<float>(i));
  return values;
}

std::vector<float> ramp(int count) {
  return tabulate(count, [](float i) { return i; });
}
std::vector<float> sines(int count) {
  return tabulate(count, [](float i) { return std::sin(i); });
}

// The reference, and each real device with each of its storages.
std::vector<Options> places() {
  std::vector<Options> all = {{.backend = "cpu", .device = "0", .precision = "f32", .storage = "buffer"}};
  for (const DeviceInfo& info : devices()) {
    for (const test::TestDevice& device : test::test_devices()) {
      if (device.name != info.backend + "-" + std::to_string(info.index)) continue;
      for (const Storage storage : test::storages_of(device.target)) {
        all.push_back({info.backend, std::to_string(info.index), "f32", 1, std::string(name(storage))});
      }
    }
  }
  return all;
}

void expect_values(const Array& got, const Values& expected, double tolerance) {
  ASSERT_EQ(got.values.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(got.values[i], expected[i], tolerance) << "at " << i;
}

void expect_everywhere(const GraphBuilder& graph, const std::vector<std::pair<Tensor, Values>>& outputs,
                       double tolerance = 1e-6) {
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  for (const auto& [tensor, values] : outputs) tensors.push_back(tensor);
  for (const Options& options : places()) {
    SCOPED_TRACE(options.backend + " " + options.device + " " + options.storage);
    const Result result = graph.run(tensors, options);
    for (size_t i = 0; i < outputs.size(); ++i) expect_values(result.outputs[i], outputs[i].second, tolerance);
  }
}

TEST(ByHand, Convolutions) {
  GraphBuilder g;
  const Tensor image = g.input({1, 2, 2, 2}, ramp(8));
  const Window above = {{.size = 2, .pad_before = 1}, {}};
  const std::vector<float> filter = {1, 2, 3, 4};
  expect_everywhere(g, {{g.conv(image, g.constant({2, 1, 1, 2}, filter), {{}, {}}), {2, 4, 8, 18, 14, 32, 20, 46}},
                        {g.conv(image, g.input({1, 2, 1, 2}, filter), above), {4, 18, 34, 54}},
                        {g.conv(image, g.constant({2, 2, 1, 1}, filter), above, 2), {0, 4, 4, 12, 8, 23, 14, 37}}});
}

TEST(ByHand, AverageOfThePartInsideTheImage) {
  GraphBuilder g;
  const WindowAxis overhanging{.size = 2, .pad_after = 1};
  expect_everywhere(g, {{g.pool("mean", g.input({1, 2, 2, 1}, ramp(4)), {overhanging, overhanging}), {1.5, 2, 2.5, 3}},
                        {g.pool("mean", g.input({1, 2, 2, 2, 1}, ramp(8)), {{2}, {2}, overhanging}), {3.5, 4}}});
}

TEST(ByHand, MaximaTheirIndicesAndUnpooling) {
  for (const DataType type : {DataType::kFloat32, DataType::kInt32}) {
    GraphBuilder g;
    // The second channel has a tie, which the first tap wins.
    const Tensor image = g.input({1, 2, 2, 2}, {-8, 1, -2, 7, -4, 3, -6, 7});
    const Window whole = {{2, 2}, {2, 2}};
    const Tensor maxima = g.pool("max", image, whole);
    const Tensor indices = g.pool_indices(image, whole, type);
    const Tensor volume = g.input({1, 2, 2, 2, 1}, {0, 1, 2, 3, 4, 9, 6, 7});
    expect_everywhere(g, {{maxima, {-2, 7}},
                          {indices, {1, 1}},
                          {g.unpool(maxima, indices, whole, {2, 2}), {0, 0, -2, 7, 0, 0, 0, 0}},
                          {g.pool_indices(volume, {{2}, {2}, {2}}, type), {5}}});
    EXPECT_EQ(g.run({indices}, {.backend = "cpu", .device = "0"}).outputs[0].type, type);
  }
}

TEST(ByHand, BroadcastsOnEitherSide) {
  GraphBuilder g;
  const Tensor column = g.input({1, 2, 1, 1}, {1, 4});
  const Tensor row = g.input({1, 1, 1, 3}, {2, 3, 5});
  expect_everywhere(g,
                    {{g.elementwise("mul", {column, row}), {2, 3, 5, 8, 12, 20}},
                     {g.elementwise("sub", {g.constant({3}, {1, 2, 3}), column}), {0, 1, 2, -3, -2, -1}},
                     {g.broadcast(g.elementwise("max", {g.constant({}, {2}), column}), {1, 2, 1, 2}), {2, 2, 4, 4}}});
}

TEST(ByHand, Cosine) {
  GraphBuilder g;
  const Tensor angles = g.input({1, 1, 2, 3}, {0, -1, 0.5F, 3.1415927F, 10, -100});
  expect_everywhere(g, {{g.elementwise("cos", {angles}), {1, 0.5403023, 0.8775826, -1, -0.8390715, 0.8623189}}}, 5e-5);
}

TEST(ByHand, WinogradAgreesWithDirectConvolution) {
  GraphBuilder g;
  const WindowAxis appended{.size = 3, .pad_after = 10};
  const Tensor sums = g.conv(g.input({1, 17, 13, 7}, sines(17 * 13 * 7)),
                             g.constant({13, 3, 3, 7}, sines(13 * 3 * 3 * 7)), {appended, appended});
  const Tensor output = g.elementwise("add", {sums, g.constant({13}, sines(13))});
  const Values reference = g.run({output}, places()[0]).outputs[0].values;
  for (const Options& options : places()) {
    if (options.backend == "cpu") continue;
    SCOPED_TRACE(options.backend + " " + options.device + " " + options.storage);
    const Array direct = g.run({output}, options, "direct").outputs[0];
    expect_values(direct, reference, 1e-4);
    expect_values(g.run({output}, options, "winograd").outputs[0], direct.values, 1e-4);
  }
}

TEST(GraphBuilder, NamesWhatItCannotDo) {
  GraphBuilder g;
  const Tensor x = g.input({2}, {1, 2});
  EXPECT_THROW(g.input({3}, {1, 2}), std::invalid_argument);
  EXPECT_THROW(g.elementwise("cosine", {x}), std::invalid_argument);
  EXPECT_THROW(g.reshape(Tensor{7}, {2}), std::invalid_argument);
  for (const Options& options : places()) EXPECT_THROW(g.run({x}, options, "winograd"), std::invalid_argument);
  EXPECT_THROW(g.run({x}, {.backend = "cpu", .device = "0", .storage = "texture_2d"}), std::invalid_argument);
}

}  // namespace
}  // namespace litefuse::experimental

// What one tile of a fused kernel's result needs of the kernel's input.
#include "compiler/schedule/regions.h"

#include <gtest/gtest.h>

#include <functional>
#include <ostream>

#include "selftest/net.h"
#include "target/named_targets.h"

namespace litefuse::compiler {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Span& span, std::ostream* stream) {
  *stream << span.extent << " from tile[" << span.grid_axis << "] * " << span.step << " + " << span.offset;
}

namespace {

using test::Net;
using test::same;
using test::valid;

struct Tiling {
  Shape grid;
  Region input;
};

// All ops go into one kernel.
Tiling tile(const Shape& input, const Shape& tile_shape, const std::function<TensorId(Net&, TensorId)>& build) {
  Net net(1);
  net.output(build(net, net.input(input)));
  Graph graph = net.graph();
  const Target& target = named_target("h100");
  const Layout layout = plan_layout(graph, target, {});
  const Sequence sequence = sequence_ops(graph, layout);
  const std::optional<FusionGroup> group = extract_group(graph, layout, sequence, 0, sequence.cuts.back());
  const auto regions = group ? infer_regions(*group, find_stages(*group, target, {}), tile_shape) : std::nullopt;
  if (!group || !regions) return {};
  return {regions->grid, regions->needed[group->graph.inputs.at(0)]};
}

Span whole(int64_t extent) { return {.extent = extent}; }

TEST(Regions, AnElementwiseOpNeedsItsOwnTile) {
  const Tiling tiling = tile({10, 16}, {4, 16}, [](Net& n, TensorId x) { return n.apply(Function::kExp, x); });
  EXPECT_EQ(tiling.grid, (Shape{3, 1}));
  EXPECT_EQ(tiling.input, (Region{{0, 4, 0, 4}, whole(16)}));
}

TEST(Regions, AConvolutionNeedsAHaloAndEveryChannel) {
  const Tiling tiling = tile({1, 16, 16, 8}, {1, 4, 2, 4}, [](Net& n, TensorId x) {
    return n.conv(x, 8, {same(3, 1, 2), valid(3, 2)});
  });
  EXPECT_EQ(tiling.grid, (Shape{1, 4, 4, 2}));
  EXPECT_EQ(tiling.input, (Region{whole(1), {1, 4, -2, 8}, {2, 4, 0, 5}, whole(8)}));
}

TEST(Regions, ADepthwiseConvolutionNeedsOnlyItsOwnChannels) {
  const Tiling tiling = tile({1, 16, 16}, {1, 4, 8}, [](Net& n, TensorId x) { return n.depthwise(x, {same(3)}); });
  EXPECT_EQ(tiling.input, (Region{whole(1), {1, 4, -1, 6}, {2, 8, 0, 8}}));
}

TEST(Regions, HalosAddUpAndCoverAShortcut) {
  const Tiling tiling = tile({1, 32, 8}, {1, 8, 8}, [](Net& n, TensorId x) {
    return n.add(n.depthwise(n.conv(x, 8, {same(5)}), {same(3)}), x);
  });
  EXPECT_EQ(tiling.input, (Region{whole(1), {1, 8, -3, 14}, whole(8)}));
}

TEST(Regions, AMatmulAndAReductionNeedWholeRows) {
  const Region rows = {{0, 2, 0, 2}, whole(24)};
  EXPECT_EQ(tile({6, 24}, {2, 4}, [](Net& n, TensorId x) { return n.dense(x, 8); }).input, rows);
  EXPECT_EQ(tile({6, 24}, {2, 1}, [](Net& n, TensorId x) { return n.mean(x, {1}); }).input, rows);
}

TEST(Regions, ViewsMoveTheTile) {
  const auto input_of = [](const std::function<TensorId(Net&, TensorId)>& view) {
    return tile({16, 16}, {2, 4},
                [&](Net& n, TensorId x) { return n.apply(Function::kNeg, view(n, n.apply(Function::kExp, x))); })
        .input;
  };
  EXPECT_EQ(input_of([](Net& n, TensorId x) { return n.slice(x, 0, 1, 5, 3); }), (Region{{0, 6, 1, 4}, {1, 4, 0, 4}}));
  EXPECT_EQ(input_of([](Net& n, TensorId x) {
              return n.pad(x, {3, 0}, {1, 0});
            }),
            (Region{{0, 2, -3, 2}, {1, 4, 0, 4}}));
}

}  // namespace
}  // namespace litefuse::compiler

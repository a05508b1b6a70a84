#include "compiler/memory/ranges.h"

#include <gtest/gtest.h>

#include <limits>
#include <vector>

namespace litefuse::test {
namespace {

TEST(Ranges, OneFiniteValueBeyondFp16AnywhereInAConstantMakesItLarge) {
  const auto is_large = [](size_t position, float value) {
    std::vector<float> values(600, 1);
    values[position] = value;
    Graph graph;
    const TensorId constant = graph.add_constant(ElementType::kF32, {600}, Bytes::of(std::move(values)));
    graph.add_op(op::Elementwise{Function::kNeg}, {constant}, {});
    return compiler::find_ranges(graph, true)[constant] == compiler::Range::kLarge;
  };
  for (const size_t position : {0, 255, 256, 511, 512, 599}) {
    EXPECT_TRUE(is_large(position, -65505)) << position;
    EXPECT_FALSE(is_large(position, 65504)) << position;
    EXPECT_FALSE(is_large(position, -std::numeric_limits<float>::infinity())) << position;
  }
}

}  // namespace
}  // namespace litefuse::test

#include "compiler/memory/memory_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "compiler/compile.h"
#include "compiler/memory/packer.h"
#include "selftest/net.h"
#include "target/named_targets.h"

namespace litefuse::compiler {
namespace {

using test::Net;

TEST(Packer, KeepsLiveBlocksApart) {
  test::Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Lifetime> blocks(random.between(1, 30));
    for (Lifetime& block : blocks) {
      const auto first = static_cast<int>(random.between(0, 15));
      block = {random.between(1, 1000), first, first + static_cast<int>(random.between(0, 5))};
    }
    const PackedBlocks packed = pack_blocks(blocks, 64);
    for (size_t a = 0; a < blocks.size(); ++a) {
      const int64_t end = packed.offsets[a] + blocks[a].bytes;
      ASSERT_EQ(packed.offsets[a] % 64, 0);
      ASSERT_LE(end, packed.bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool live_together = blocks[a].first <= blocks[b].last && blocks[b].first <= blocks[a].last;
        const bool overlap = packed.offsets[a] < packed.offsets[b] + blocks[b].bytes && packed.offsets[b] < end;
        ASSERT_FALSE(live_together && overlap) << "trial " << trial;
      }
    }
  }
}

TEST(Packer, NeedsTwoBlocksForAChain) {
  const std::vector<Lifetime> chain = {{512, 0, 1}, {512, 1, 2}, {512, 2, 3}, {256, 3, 4}};
  EXPECT_EQ(pack_blocks(chain, 256).bytes, 1024);
}

bool overlap(const Argument& a, const Argument& b) {
  return a.allocation == b.allocation && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
}

// Whether one writes bytes that the other uses.
bool conflict(const Program& program, const Dispatch& a, const Dispatch& b) {
  for (size_t i = 0; i < a.arguments.size(); ++i) {
    for (size_t j = 0; j < b.arguments.size(); ++j) {
      const bool written =
          program.kernels[a.kernel].parameters[i].written || program.kernels[b.kernel].parameters[j].written;
      if (written && overlap(a.arguments[i], b.arguments[j])) return true;
    }
  }
  return false;
}

void expect_sound_arguments(const Program& program, const Dispatch& dispatch) {
  const std::vector<ir::Parameter>& parameters = program.kernels[dispatch.kernel].parameters;
  ASSERT_EQ(dispatch.arguments.size(), parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Argument& argument = dispatch.arguments[i];
    const Allocation& allocation = program.allocations[argument.allocation];
    EXPECT_EQ(argument.offset % kArgumentAlignment, 0);
    EXPECT_LE(argument.offset + argument.bytes, allocation.bytes);
    EXPECT_EQ(parameters[i].constant, allocation.kind == MemoryKind::kConstant);
    EXPECT_FALSE(parameters[i].written && allocation.kind == MemoryKind::kInput);
  }
}

// For graphs with no concatenation, whose parts may rightly be written side by side.
void expect_sound(const Program& program) {
  std::vector<std::set<int>> ancestors(program.dispatches.size());
  for (int later = 0; later < std::ssize(program.dispatches); ++later) {
    const Dispatch& dispatch = program.dispatches[later];
    expect_sound_arguments(program, dispatch);
    for (const int earlier : dispatch.after) {
      ASSERT_LT(earlier, later);
      ancestors[later].insert(earlier);
      ancestors[later].insert(ancestors[earlier].begin(), ancestors[earlier].end());
    }
    for (int earlier = 0; earlier < later; ++earlier) {
      EXPECT_TRUE(ancestors[later].contains(earlier) || !conflict(program, program.dispatches[earlier], dispatch))
          << "dispatch " << later << " may overtake " << earlier;
    }
  }
}

// Branches of several lengths. Transposes between the products keep them from fusing.
Graph branching_graph(uint64_t seed) {
  Net n(seed);
  const TensorId x = n.input({256, 256});
  for (int branch = 0; branch < 3; ++branch) {
    TensorId y = n.add(x, n.scalar(static_cast<float>(branch)));
    for (int64_t steps = n.random().between(2, 4); steps > 0; --steps) {
      y = n.transpose(n.dense(y, n.random().pick<int64_t>({128, 256})), {1, 0});
    }
    n.output(y);
  }
  return n.graph();
}

TEST(MemoryPlan, OrdersAllWhoShareBytes) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const Program program = compile(branching_graph(seed), named_target("h100"), {Precision::kF32F16});
    EXPECT_GT(program.peak_live_bytes, 0);
    EXPECT_LE(program.arena_bytes, program.peak_live_bytes * 115 / 100);
    expect_sound(program);
  }
}

TEST(MemoryPlan, SplitsAllocationsAtTheDevicesLimit) {
  Target target = named_target("small-opencl");
  target.max_allocation_bytes = 300000;
  const Program program = compile(branching_graph(1), target, {});
  for (const Allocation& allocation : program.allocations) EXPECT_LE(allocation.bytes, target.max_allocation_bytes);
  EXPECT_GT(std::ranges::count(program.allocations, MemoryKind::kArena, &Allocation::kind), 1);
  expect_sound(program);
}

TEST(MemoryPlan, RefusesWhatNoBufferCanHold) {
  Target target = named_target("small-opencl");
  target.max_allocation_bytes = 4096;
  Net large_tensor(0);
  large_tensor.output(large_tensor.relu(large_tensor.input({2000})));
  EXPECT_THROW(compile(large_tensor.graph(), target, {}), RunError);
}

}  // namespace
}  // namespace litefuse::compiler

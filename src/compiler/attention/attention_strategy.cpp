#include "compiler/attention/attention_strategy.h"

#include <algorithm>

#include "compiler/attention/attention_plan.h"
#include "compiler/cost/cost.h"
#include "compiler/fusion/op_kinds.h"
#include "ir/wgmma.h"

namespace litefuse::compiler {
namespace {

using kernels::MmaKind;

class AttentionStrategy final : public Strategy {
 public:
  AttentionStrategy(const FusionGroup& group, const Target& target) : group_(group), target_(target) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) override {
    return plan_attention(group_, target_, std::get<AttentionSchedule>(schedule));
  }

  void search(const SearchOptions& /*options*/, const Evaluate& evaluate) override {
    double lowest = kUnusable;
    const Evaluate track = [&](const Schedule& schedule) { return lowest = std::min(lowest, evaluate(schedule)); };
    const MmaKind mma = attention_mma(group_, target_);
    if (is_wgmma(mma)) search_warpgroups(mma, track);
    if (mma == MmaKind::kWgmmaTf32x3) return search_threads(evaluate);
    if (mma != MmaKind::kSimt) search_subgroups(mma == MmaKind::kWgmma ? MmaKind::kMmaSync : mma, track);
    if (lowest >= kUnusable) search_threads(evaluate);
  }

 private:
  std::vector<int> stage_counts() const { return target_.async_copies ? std::vector{2, 3} : std::vector{1, 2}; }

  static void search_warpgroups(MmaKind mma, const Evaluate& evaluate) {
    for (const auto& [query_teams, key_splits] :
         {std::pair{1, 1}, {2, 1}, {3, 1}, {1, 2}, {1, 3}, {2, 2}, {4, 1}, {1, 4}}) {
      for (const int block_keys : {32, 64, 128}) {
        for (const int stages : {2, 3, 4})
          evaluate(AttentionSchedule{mma, ir::kWarpgroupThreads, ir::kWgmmaRows, query_teams, key_splits, block_keys, 1,
                                     stages});
      }
    }
  }

  void search_subgroups(MmaKind mma, const Evaluate& evaluate) const {
    for (const int queries : {target_.matrix->m, 2 * target_.matrix->m}) {
      for (const auto& [query_teams, key_splits] : {std::pair{1, 1},
                                                    {2, 1},
                                                    {4, 1},
                                                    {5, 1},
                                                    {8, 1},
                                                    {2, 2},
                                                    {3, 2},
                                                    {4, 2},
                                                    {5, 2},
                                                    {4, 3},
                                                    {5, 3},
                                                    {1, 4},
                                                    {2, 4},
                                                    {4, 4}}) {
        for (const int block_keys : {16, 32, 64}) {
          for (const int stages : stage_counts())
            evaluate(
                AttentionSchedule{mma, target_.subgroup_size, queries, query_teams, key_splits, block_keys, 1, stages});
        }
      }
    }
  }

  void search_threads(const Evaluate& evaluate) const {
    std::vector<std::pair<int, int>> teams = {{1, 1}, {2, 2}, {4, 2}, {4, 4}, {8, 2}, {8, 4}, {16, 4}};
    // These read the keys more often, and take fewer registers.
    if (register_budget(target_).per_thread < kFewRegisters) teams.insert(teams.end(), {{8, 1}, {16, 1}, {16, 2}});
    for (const auto& [lanes, queries] : teams) {
      for (const auto& [threads, key_splits] :
           {std::pair{32, 1}, {64, 1}, {128, 1}, {256, 1}, {64, 2}, {128, 2}, {32, 4}, {64, 4}, {32, 8}}) {
        for (const int blocks : {1, 4, 8}) {
          for (const int stages : stage_counts())
            evaluate(AttentionSchedule{MmaKind::kSimt, lanes, queries, threads / lanes, key_splits, 4, blocks, stages});
        }
      }
    }
  }

  const FusionGroup& group_;
  const Target& target_;
};

}  // namespace

std::unique_ptr<Strategy> make_attention_strategy(const FusionGroup& group, const Target& target) {
  const std::vector<Op>& ops = group.graph.ops;
  const bool matches = ops.back().as<op::Attention>() != nullptr && group.graph.outputs.size() == 1 &&
                       std::all_of(ops.begin(), ops.end() - 1, is_view);
  return matches ? std::make_unique<AttentionStrategy>(group, target) : nullptr;
}

}  // namespace litefuse::compiler

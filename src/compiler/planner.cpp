#include "compiler/planner.h"

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/attention/attention_strategy.h"
#include "compiler/decode/gemv_group.h"
#include "compiler/decode/strategies.h"
#include "compiler/gemm/gemm_strategy.h"
#include "compiler/recurrence/recurrence_plan.h"
#include "compiler/schedule/tile_strategy.h"

namespace litefuse::compiler {
namespace {

constexpr double kLastResort = 1e4;

double penalty_for_variant(const FusionGroup& group, const KernelPlan& plan, std::optional<Variant> wanted) {
  if (!wanted || wanted == Variant::kWinograd) return 1;
  const std::vector<Variant> variants = plan.variants(group);
  return variants.empty() || std::ranges::count(variants, *wanted) > 0 ? 1 : kLastResort;
}

}  // namespace

KernelPlanner::KernelPlanner(const FusionGroup& group, const Target& target) : group_(group), target_(target) {
  for (const auto make : {make_tile_strategy, make_gemm_strategy, make_attention_strategy, make_gemv_strategy,
                          make_decode_attention_strategy, make_update_strategy, make_recurrence_strategy})
    strategies_.push_back(make(group, target));
}

std::shared_ptr<const KernelPlan> KernelPlanner::plan(const Schedule& schedule) {
  const std::unique_ptr<Strategy>& strategy = strategies_.at(schedule.index());
  return strategy ? strategy->plan(schedule) : nullptr;
}

std::vector<Candidate> KernelPlanner::search(const SearchOptions& options) {
  const auto search_all = [&](const Evaluate& evaluate) {
    for (const std::unique_ptr<Strategy>& strategy : strategies_) {
      if (strategy) strategy->search(options, evaluate);
    }
  };
  const bool has_gemv = std::ranges::any_of(group_.graph.ops, [&](const Op& op) { return is_gemv(group_, op); });
  if (!has_gemv || options.variant) return collect(options, search_all);
  // A GEMV is bound by reading its weights, which only its own cost model counts. So the others are a last resort.
  std::vector<Candidate> found;
  if (const std::unique_ptr<Strategy>& gemv = strategies_.at(Schedule(GemvSchedule{}).index()))
    found = collect(options, [&](const Evaluate& evaluate) { gemv->search(options, evaluate); });
  if (!found.empty()) return found;
  found = collect(options, search_all);
  for (Candidate& candidate : found) candidate.microseconds *= kLastResort;
  return found;
}

std::vector<Candidate> KernelPlanner::search_near(const Schedule& centre) {
  const std::unique_ptr<Strategy>& strategy = strategies_.at(centre.index());
  return collect({}, [&](const Evaluate& evaluate) {
    if (strategy) strategy->search_near(centre, evaluate);
  });
}

std::vector<Candidate> KernelPlanner::collect(const SearchOptions& options,
                                              const std::function<void(const Evaluate&)>& search) {
  constexpr double kSpread = 4;
  std::map<Schedule, double> costs;
  search([&](const Schedule& schedule) {
    const auto [entry, is_new] = costs.try_emplace(schedule, std::numeric_limits<double>::infinity());
    const std::shared_ptr<const KernelPlan> planned = is_new ? plan(schedule) : nullptr;
    if (!planned) return entry->second;
    // The excess leads a descent toward plans that fit.
    if (const int64_t excess = planned->excess(target_); excess > 0)
      return entry->second = kUnusable + static_cast<double>(excess);
    return entry->second = planned->microseconds * penalty_for_variant(group_, *planned, options.variant) *
                           noise(options.variation, costs.size(), kSpread);
  });
  std::vector<Candidate> usable;
  for (const auto& [schedule, microseconds] : costs) {
    if (microseconds < kUnusable) usable.push_back({schedule, microseconds});
  }
  std::ranges::stable_sort(usable, {}, &Candidate::microseconds);
  return usable;
}

}  // namespace litefuse::compiler

#pragma once

#include <memory>
#include <vector>

#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

struct Candidate {
  Schedule schedule;
  double microseconds = 0;  // As the cost model predicts.
};

// Plans one fusion group by all strategies. The group and the target must outlive it.
class KernelPlanner {
 public:
  KernelPlanner(const FusionGroup& group, const Target& target);

  // Null if the group cannot take the schedule.
  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule);

  // The usable schedules that the strategies met, cheapest first. There may be none.
  std::vector<Candidate> search(const SearchOptions& options);
  // Likewise, those that differ little from `centre`.
  std::vector<Candidate> search_near(const Schedule& centre);

 private:
  std::vector<Candidate> collect(const SearchOptions& options, const std::function<void(const Evaluate&)>& search);

  const FusionGroup& group_;
  const Target& target_;
  // In the order of Schedule's alternatives. Null where one does not apply to the group.
  std::vector<std::unique_ptr<Strategy>> strategies_;
};

}  // namespace litefuse::compiler

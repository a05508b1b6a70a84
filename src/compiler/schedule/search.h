#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/schedule.h"
#include "compiler/variant.h"
#include "target/target.h"

namespace litefuse::compiler {

struct Candidate {
  Schedule schedule;
  double microseconds = 0;  // As the cost model predicts.
};

struct SearchOptions {
  uint64_t variation = 0;          // Other than 0, it shakes the costs, and so leads elsewhere.
  std::optional<Variant> variant;  // Plans of a contraction that lack it count as far slower.
};

// The usable schedules that a descent through the cost model met, cheapest first. There may be none.
std::vector<Candidate> search_schedules(const FusionGroup& group, const Target& target, const SearchOptions& options);

// The usable schedules that differ from `centre` in one respect, cheapest first.
std::vector<Candidate> schedules_near(const FusionGroup& group, const Target& target, const Schedule& centre);

}  // namespace litefuse::compiler

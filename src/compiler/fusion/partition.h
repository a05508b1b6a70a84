#pragma once

#include <string>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/planner.h"

namespace litefuse::compiler {

// An interval of the sequence that could be one kernel.
struct Fusion {
  size_t first_cut = 0;
  size_t end_cut = 0;
  FusionGroup group;
  std::string signature;
  Candidate best;
};

// Every interval that can be one kernel and might be worth it, each with its cheapest schedule.
std::vector<Fusion> list_fusions(const Graph& graph, const Layout& layout, const Sequence& sequence,
                                 const Target& target, const SearchOptions& options);

// The cheapest way to cover the whole sequence, as indices of `fusions`, in order.
std::vector<size_t> cheapest_cover(const std::vector<Fusion>& fusions, size_t last_cut);

// For each fusion: how much longer the cheapest cover that has it takes than the cheapest of all.
std::vector<double> slack_of(const std::vector<Fusion>& fusions, size_t last_cut);

}  // namespace litefuse::compiler

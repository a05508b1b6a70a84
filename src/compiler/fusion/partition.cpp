#include "compiler/fusion/partition.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/error.h"
#include "base/parallel.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/gemm/gemm_group.h"

namespace litefuse::compiler {
namespace {

constexpr size_t kMaxCutsInAKernel = 14;
constexpr int kMaxAnchorsInAKernel = 6;
constexpr int kAnchorsOfNormAndGemm = 3;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A fusion that costs this many times what its parts do is not grown further.
constexpr double kHopeless = 1.5;

// Lists fusion groups by length, one cut longer at a time, so that the schedule searches of each length run in
// parallel.
class FusionLister {
 public:
  FusionLister(const Graph& graph, const Layout& layout, const Sequence& sequence, const Target& target,
               const SearchOptions& options)
      : graph_(graph), layout_(layout), sequence_(sequence), target_(target), options_(options) {}

  std::vector<Fusion> list() {
    const size_t pieces = sequence_.cuts.size() - 1;
    intervals_.assign(pieces, std::vector<Interval>(kMaxCutsInAKernel + 1));
    for (size_t length = 1; length <= std::min(pieces, kMaxCutsInAKernel); ++length) {
      std::vector<Fusion> generation;
      for (size_t first = 0; first + length <= pieces; ++first) {
        if (std::optional<Fusion> fusion = begin_interval(first, length)) generation.push_back(std::move(*fusion));
      }
      find_schedules(generation);
      for (Fusion& fusion : generation) record(std::move(fusion));
    }
    return std::move(fusions_);
  }

 private:
  struct Interval {
    double microseconds = kInfinity;  // The best time, in any number of kernels.
    bool hopeless = false;            // Not worth one kernel, nor is any interval that contains it.
  };

  std::optional<Fusion> begin_interval(size_t first, size_t length) {
    Interval& interval = intervals_[first][length];
    for (size_t left = 1; left < length; ++left) {
      interval.microseconds = std::min(interval.microseconds, intervals_[first][left].microseconds +
                                                                  intervals_[first + left][length - left].microseconds);
    }
    interval.hopeless =
        length > 1 && (intervals_[first][length - 1].hopeless || intervals_[first + 1][length - 1].hopeless);
    const int begin = sequence_.cuts[first];
    const int end = sequence_.cuts[first + length];
    const auto anchors = std::count_if(sequence_.ops.begin() + begin, sequence_.ops.begin() + end,
                                       [&](int op) { return is_anchor(graph_.ops[op]); });
    if (anchors > (interval.hopeless ? kAnchorsOfNormAndGemm : kMaxAnchorsInAKernel)) return std::nullopt;
    std::optional<FusionGroup> group = extract_group(graph_, layout_, sequence_, begin, end);
    // A GEMM takes a whole norm for almost nothing, though it takes no part of one.
    if (!group || (interval.hopeless && !has_norm_prologue(*group))) return std::nullopt;
    std::string text = signature(*group);
    return Fusion{first, first + length, std::move(*group), std::move(text)};
  }

  void find_schedules(std::vector<Fusion>& generation) {
    std::vector<const Candidate*> results;
    std::vector<std::pair<const FusionGroup*, Candidate*>> searches;
    for (const Fusion& fusion : generation) {
      const auto [entry, is_new] = best_.try_emplace(structure(fusion.group), Candidate{.microseconds = kInfinity});
      results.push_back(&entry->second);
      if (is_new) searches.emplace_back(&fusion.group, &entry->second);
    }
    parallel_for(searches.size(), [&](size_t i) {
      const auto [group, best] = searches[i];
      const std::vector<Candidate> found = KernelPlanner(*group, target_).search(options_);
      if (!found.empty()) *best = found.front();
    });
    for (size_t i = 0; i < generation.size(); ++i) generation[i].best = *results[i];
  }

  void record(Fusion fusion) {
    Interval& interval = intervals_[fusion.first_cut][fusion.end_cut - fusion.first_cut];
    const double microseconds = fusion.best.microseconds;
    interval.hopeless = microseconds == kInfinity || microseconds > kHopeless * interval.microseconds;
    interval.microseconds = std::min(interval.microseconds, microseconds);
    if (!interval.hopeless) fusions_.push_back(std::move(fusion));
  }

  const Graph& graph_;
  const Layout& layout_;
  const Sequence& sequence_;
  const Target& target_;
  SearchOptions options_;
  std::vector<std::vector<Interval>> intervals_;  // By first cut and length.
  std::map<std::string, Candidate> best_;         // By structure.
  std::vector<Fusion> fusions_;
};

struct Path {
  double microseconds = kInfinity;
  size_t last_fusion = 0;
};

// The cheapest way to each cut. `backward` counts the cuts from the end.
std::vector<Path> cheapest_paths(const std::vector<Fusion>& fusions, size_t last_cut, bool backward) {
  std::vector<std::vector<size_t>> leaving(last_cut + 1);
  for (size_t i = 0; i < fusions.size(); ++i) {
    leaving[backward ? last_cut - fusions[i].end_cut : fusions[i].first_cut].push_back(i);
  }
  std::vector<Path> paths(last_cut + 1);
  paths[0].microseconds = 0;
  for (size_t cut = 0; cut < last_cut; ++cut) {
    for (const size_t i : leaving[cut]) {
      const double total = paths[cut].microseconds + fusions[i].best.microseconds;
      Path& path = paths[cut + fusions[i].end_cut - fusions[i].first_cut];
      if (total < path.microseconds) path = {total, i};
    }
  }
  return paths;
}

}  // namespace

std::vector<Fusion> list_fusions(const Graph& graph, const Layout& layout, const Sequence& sequence,
                                 const Target& target, const SearchOptions& options) {
  return FusionLister(graph, layout, sequence, target, options).list();
}

std::vector<size_t> cheapest_cover(const std::vector<Fusion>& fusions, size_t last_cut) {
  const std::vector<Path> paths = cheapest_paths(fusions, last_cut, false);
  if (paths.back().microseconds == kInfinity)
    fail("an op has no kernel within the device's limits on bindings, shared memory and loop iterations");
  std::vector<size_t> cover;
  for (size_t cut = last_cut; cut > 0; cut = fusions[cover.back()].first_cut) cover.push_back(paths[cut].last_fusion);
  std::ranges::reverse(cover);
  return cover;
}

std::vector<double> slack_of(const std::vector<Fusion>& fusions, size_t last_cut) {
  const std::vector<Path> from_start = cheapest_paths(fusions, last_cut, false);
  const std::vector<Path> from_end = cheapest_paths(fusions, last_cut, true);
  std::vector<double> slack;
  slack.reserve(fusions.size());
  for (const Fusion& fusion : fusions) {
    slack.push_back(from_start[fusion.first_cut].microseconds + fusion.best.microseconds +
                    from_end[last_cut - fusion.end_cut].microseconds - from_start.back().microseconds);
  }
  return slack;
}

}  // namespace litefuse::compiler

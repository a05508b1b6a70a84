#include "tuning/adoption.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "compiler/planner.h"

namespace litefuse {
namespace {

using compiler::Compilation;
using compiler::Fusion;
using compiler::FusionGroup;

// One of the file's kernels on one interval of the present sequence.
struct Match {
  size_t kernel = 0;
  size_t first_cut = 0;
  size_t end_cut = 0;
  double score = 1;
};

const Shape& result_of(const FusionGroup& group) { return group.graph.shape(group.result()); }

bool has_ops(const FusionGroup& group, const ExportedKernel& kernel) {
  const auto same = [](const Origin& a, const Origin& b) { return a.index == b.index && a.name == b.name; };
  return result_of(group) == kernel.result && std::ranges::equal(origins_of(group), kernel.ops, same);
}

// A tile is all that format 2 tells of a kernel's result. It may overhang a little, but never by a whole result.
bool could_be_tile_of(const FusionGroup& group, const compiler::Schedule& schedule) {
  constexpr int64_t kMaxPadding = 16;
  const auto* tiled = std::get_if<compiler::TileSchedule>(&schedule);
  const auto fits = [&](int64_t tile, int64_t extent) { return tile <= std::max(2 * extent, kMaxPadding); };
  return tiled == nullptr || std::ranges::equal(tiled->tile, result_of(group), fits);
}

class Matcher {
 public:
  Matcher(const Compilation& compilation, const TuningFile& file) : compilation_(compilation), file_(file) {
    for (const ExportedKernel& kernel : file.kernels) starts_.push_back(starts_.back() + kernel.cuts);
  }

  size_t file_cuts() const { return starts_.back(); }

  // Where the sequence is as long as it was, each kernel may have stayed in its place.
  std::vector<Match> in_place() {
    std::vector<Match> matches;
    for (size_t i = 0; i < file_.kernels.size() && file_cuts() == compilation_.last_cut(); ++i) {
      const std::optional<FusionGroup> group = compilation_.group_between(starts_[i], starts_[i + 1]);
      if (group && predict(i, *group, signature(*group))) matches.push_back({i, starts_[i], starts_[i + 1]});
    }
    return matches;
  }

  // Otherwise passes have added or removed ops, which bounds how far a kernel can have moved.
  std::vector<Match> moved(const std::vector<Fusion>& fusions) {
    constexpr int64_t kSlack = 16;
    // The tuner only tried the cost model's favourites, so a schedule that looks far slower was for another kernel.
    constexpr double kMaxSlowdown = 2;
    constexpr double kFewerCuts = 0.5;  // Some cuts, such as those within a quantized layer, no longer exist.
    const auto growth = static_cast<int64_t>(compilation_.last_cut() - file_cuts());
    std::vector<Match> matches;
    for (size_t i = 0; i < file_.kernels.size(); ++i) {
      for (const Fusion& fusion : fusions) {
        const auto shift = static_cast<int64_t>(fusion.first_cut - starts_[i]);
        if (shift < std::min<int64_t>(growth, 0) - kSlack || shift > std::max<int64_t>(growth, 0) + kSlack) continue;
        const size_t cuts = fusion.end_cut - fusion.first_cut;
        if (!names_ops() && cuts > file_.kernels[i].cuts) continue;
        const double likelihood = names_ops() || cuts == file_.kernels[i].cuts ? 1 : kFewerCuts;
        const std::optional<double> microseconds = predict(i, fusion.group, fusion.signature);
        if (!microseconds) continue;
        const double slowdown = names_ops() ? 1 : std::max(*microseconds / fusion.best.microseconds, 1.0);
        if (slowdown <= kMaxSlowdown) matches.push_back({i, fusion.first_cut, fusion.end_cut, likelihood / slowdown});
      }
    }
    return matches;
  }

 private:
  bool names_ops() const { return file_.format > 2; }

  // Nothing unless the kernel could be this group's, and still plans within the target's limits.
  std::optional<double> predict(size_t index, const FusionGroup& group, const std::string& signature) {
    const ExportedKernel& kernel = file_.kernels[index];
    if (!kernel.schedule || !could_be_tile_of(group, *kernel.schedule) || (names_ops() && !has_ops(group, kernel)))
      return std::nullopt;
    const auto [entry, is_new] = predictions_.try_emplace({signature, *kernel.schedule});
    if (is_new) {
      const auto plan = compiler::KernelPlanner(group, compilation_.target()).plan(*kernel.schedule);
      if (plan && plan->excess(compilation_.target()) == 0) entry->second = plan->microseconds;
    }
    return entry->second;
  }

  const Compilation& compilation_;
  const TuningFile& file_;
  std::vector<size_t> starts_ = {0};  // Of each kernel in the file's sequence, and its end.
  std::map<std::pair<std::string, compiler::Schedule>, std::optional<double>> predictions_;
};

// The chain of the highest score in which both kernels and cuts ascend. `matches` are ordered by kernel.
std::vector<Match> best_chain(const std::vector<Match>& matches, size_t last_cut) {
  struct Chain {
    double score = 0;
    const Match* last = nullptr;
  };
  std::vector<Chain> up_to(last_cut + 1);  // The best of the earlier kernels that ends by each cut.
  std::map<const Match*, const Match*> previous;
  for (auto begin = matches.begin(); begin != matches.end();) {
    const auto end =
        std::find_if(begin, matches.end(), [&](const Match& match) { return match.kernel != begin->kernel; });
    std::vector<Chain> longer;
    for (; begin != end; ++begin) {
      previous[&*begin] = up_to[begin->first_cut].last;
      longer.push_back({up_to[begin->first_cut].score + begin->score, &*begin});
    }
    for (const Chain& chain : longer) {
      for (size_t cut = chain.last->end_cut; cut <= last_cut && up_to[cut].score < chain.score; ++cut)
        up_to[cut] = chain;
    }
  }
  std::vector<Match> chain;
  for (const Match* match = up_to.back().last; match != nullptr; match = previous[match]) chain.push_back(*match);
  std::ranges::reverse(chain);
  return chain;
}

// The cheapest cover by the cost model, in which the kept kernels are the only way across their intervals.
compiler::Choices fill_in(const Compilation& compilation, const std::vector<Match>& kept, const TuningFile& file,
                          std::vector<Fusion> fusions) {
  std::vector<bool> is_taken(compilation.last_cut());
  for (const Match& match : kept) {
    for (size_t cut = match.first_cut; cut < match.end_cut; ++cut) is_taken[cut] = true;
  }
  std::erase_if(fusions, [&](const Fusion& fusion) {
    const auto first = is_taken.begin() + static_cast<ptrdiff_t>(fusion.first_cut);
    return std::count(first, first + static_cast<ptrdiff_t>(fusion.end_cut - fusion.first_cut), true) > 0;
  });
  for (const Match& match : kept) {
    const compiler::Candidate choice{file.kernels[match.kernel].schedule.value_or(compiler::Schedule{})};
    fusions.push_back({.first_cut = match.first_cut, .end_cut = match.end_cut, .best = choice});
  }
  return compilation.cheapest(fusions);
}

}  // namespace

std::vector<ExportedKernel> export_kernels(const Compilation& compilation, const compiler::Choices& choices) {
  std::vector<ExportedKernel> kernels;
  size_t cut = 0;
  for (const compiler::Choice& choice : choices) {
    const std::optional<FusionGroup> group = compilation.group_between(cut, choice.end_cut);
    if (!group) internal_error("a choice that was built has no fusion group");
    kernels.push_back({origins_of(*group), result_of(*group), choice.end_cut - cut, choice.schedule});
    cut = choice.end_cut;
  }
  return kernels;
}

Adoption adopt_kernels(const Compilation& compilation, const TuningFile& file) {
  constexpr size_t kMaxGrowth = 4;  // No change of the passes has made a sequence this many times as long or short.
  Matcher matcher(compilation, file);
  const auto [shorter, longer] = std::minmax({matcher.file_cuts(), compilation.last_cut()});
  std::vector<Match> kept = matcher.in_place();
  if (shorter == longer && kept.size() == file.kernels.size())
    return {fill_in(compilation, kept, file, {}), kept.size()};

  std::vector<Fusion> fusions = compilation.list_fusions();
  const std::vector<Match> moved = best_chain(matcher.moved(fusions), compilation.last_cut());
  if (moved.size() > kept.size()) kept = moved;
  // Format 2 cannot show that it is this model's. A recurrent layer, though, was one kernel for each step.
  const bool was_unrolled = std::ranges::any_of(fusions, [](const Fusion& fusion) {
    return std::holds_alternative<compiler::RecurrenceSchedule>(fusion.best.schedule);
  });
  if (file.format == 2 && !was_unrolled && (longer > kMaxGrowth * shorter || (kept.empty() && shorter != longer)))
    reject("it was tuned for another model, batch, precision or storage");
  return {fill_in(compilation, kept, file, std::move(fusions)), kept.size()};
}

}  // namespace litefuse

#include "tuning/tuner.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <thread>

#include "base/parallel.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

using compiler::Candidate;
using compiler::Fusion;
using compiler::Schedule;

constexpr double kBatchSeconds = 3;  // Between reports.
// A fusion group is timed if the best partition that has it is slower than the best of all by at most this share of
// the group's own time.
constexpr double kFirstSlack = 0.3;
constexpr double kLaterSlack = 0.08;
constexpr size_t kFirstTrials = 3;
constexpr size_t kLaterTrials = 8;

// How much two schedules differ. Timing unlike schedules tells more than timing the cost model's near ties.
int distance(const Schedule& a, const Schedule& b) {
  const auto fields_of = [](Schedule schedule) {
    std::vector<Shape> fields;
    const auto add = [&]<typename Field>(std::string_view, const Field& field) {
      if constexpr (std::is_same_v<Field, Shape>) {
        fields.insert(fields.end(), {field, {field.back()}});  // The channels count twice.
      } else {
        fields.push_back({static_cast<int64_t>(field)});
      }
    };
    std::visit([&](auto& kind) { kind.visit_fields(add); }, schedule);
    return fields;
  };
  if (a.index() != b.index()) return std::numeric_limits<int>::max();
  const std::vector<Shape> ours = fields_of(a);
  return std::transform_reduce(ours.begin(), ours.end(), fields_of(b).begin(), 0, std::plus(), std::not_equal_to());
}

bool does_the_same(const compiler::FusionGroup& group, const compiler::KernelPlan& a, const compiler::KernelPlan& b) {
  return a.threads == b.threads && a.workgroups == b.workgroups && a.microseconds == b.microseconds &&
         a.describe(group) == b.describe(group);
}

class Tuner {
 public:
  Tuner(const compiler::Compilation& compilation, Device& device, Measurements& measurements,
        const TunerOptions& options)
      : compilation_(compilation),
        target_(compilation.target()),
        runner_(device),
        measurements_(measurements),
        options_(options),
        fusions_(compilation.list_fusions()) {
    for (const Fusion& fusion : fusions_) predicted_.push_back(fusion.best.microseconds);
  }

  compiler::Choices tune() {
    for (int pass = 0; pass < options_.passes && has_time(); ++pass) {
      std::vector<Trial> trials = propose(pass);
      for (size_t done = 0; done < trials.size() && has_time();) {
        const std::span<Trial> batch = std::span(trials).subspan(done, std::min(batch_size(), trials.size() - done));
        const Stopwatch watch;
        runner_.measure(batch);
        seconds_per_trial_ = watch.seconds() / static_cast<double>(batch.size());
        for (const Trial& trial : batch) measurements_[signature(*trial.group)][trial.schedule] = trial.microseconds;
        done += batch.size();
        const double share = static_cast<double>(done) / static_cast<double>(trials.size());
        if (options_.report) options_.report(batch, (pass + share) / options_.passes);
      }
      apply_measurements();
    }
    return compilation_.cheapest(fusions_);
  }

 private:
  bool has_time() const { return watch_.seconds() < options_.seconds; }

  // Trials in a batch: enough to keep all cores compiling, and too few to overrun the time budget.
  size_t batch_size() const {
    const size_t cores = std::max(1U, std::thread::hardware_concurrency());
    if (seconds_per_trial_ == 0) return 2 * cores;
    const double seconds = std::clamp(options_.seconds - watch_.seconds(), 0.0, kBatchSeconds);
    return std::max(cores, static_cast<size_t>(seconds / seconds_per_trial_));
  }

  // Unmeasured groups get the cost model's mean error on the measured ones, and a penalty.
  void apply_measurements() {
    constexpr double kDistrust = 1.15;
    double measured = 0;
    double predicted = 0;
    std::vector<size_t> unmeasured;
    for (size_t i = 0; i < fusions_.size(); ++i) {
      const auto known = measurements_.find(fusions_[i].signature);
      if (known == measurements_.end()) {
        unmeasured.push_back(i);
        continue;
      }
      const auto& [schedule, microseconds] =
          *std::ranges::min_element(known->second, {}, [](const auto& m) { return m.second; });
      fusions_[i].best = {schedule, microseconds};
      if (microseconds >= kFailedTrial) continue;
      measured += microseconds;
      predicted += predicted_[i];
    }
    if (measured == 0) return;
    for (const size_t i : unmeasured) fusions_[i].best.microseconds = predicted_[i] * kDistrust * measured / predicted;
  }

  std::vector<Trial> propose(int pass) const {
    const std::vector<double> slack = slack_of(fusions_, compilation_.last_cut());
    // The likeliest come first, in case the time runs out.
    std::vector<size_t> order(fusions_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return slack[i] / fusions_[i].best.microseconds; });
    std::set<std::string_view> distinct;
    std::vector<const Fusion*> chosen;
    for (const size_t i : order) {
      const double allowed = (pass == 0 ? kFirstSlack : kLaterSlack) * fusions_[i].best.microseconds;
      if (slack[i] <= allowed && distinct.insert(fusions_[i].signature).second) chosen.push_back(&fusions_[i]);
    }
    std::vector<std::vector<Trial>> proposals(chosen.size());
    parallel_for(chosen.size(), [&](size_t i) { proposals[i] = propose_for(*chosen[i], pass); });
    std::vector<Trial> trials;
    for (std::vector<Trial>& some : proposals) std::ranges::move(some, std::back_inserter(trials));
    return trials;
  }

  std::vector<Schedule> first_schedules(const Fusion& fusion) const {
    constexpr double kTolerated = 1.4;
    const std::vector<Candidate> found = compiler::KernelPlanner(fusion.group, target_).search({});
    std::vector<Schedule> schedules;
    for (const Candidate& candidate : found) {
      if (candidate.microseconds > kTolerated * found.front().microseconds) break;
      const auto is_close = [&](const Schedule& other) { return distance(other, candidate.schedule) < 2; };
      if (std::ranges::none_of(schedules, is_close)) schedules.push_back(candidate.schedule);
    }
    return schedules;
  }

  // Neighbours of the best schedule so far, interleaved with other ways to divide its stages among threads.
  std::vector<Schedule> later_schedules(const Fusion& fusion, int pass) const {
    Schedule centre = fusion.best.schedule;
    std::vector<Schedule> schedules = {centre};
    auto* const tiled = std::get_if<compiler::TileSchedule>(&centre);
    if (tiled != nullptr) tiled->variation = 0;
    for (const Candidate& candidate : compiler::KernelPlanner(fusion.group, target_).search_near(centre)) {
      schedules.push_back(candidate.schedule);
      if (tiled == nullptr || schedules.size() % 3 != 0) continue;
      schedules.push_back(centre);
      std::get<compiler::TileSchedule>(schedules.back()).variation = pass * 100UL + schedules.size();
    }
    return schedules;
  }

  std::vector<Trial> propose_for(const Fusion& fusion, int pass) const {
    compiler::KernelPlanner planner(fusion.group, target_);
    std::vector<std::shared_ptr<const compiler::KernelPlan>> seen;
    if (const auto known = measurements_.find(fusion.signature); known != measurements_.end()) {
      for (const auto& [schedule, microseconds] : known->second) {
        if (auto plan = planner.plan(schedule)) seen.push_back(std::move(plan));
      }
    }
    const size_t wanted = kFirstTrials + kLaterTrials * pass;
    std::vector<Trial> trials;
    for (const Schedule& schedule : pass == 0 ? first_schedules(fusion) : later_schedules(fusion, pass)) {
      if (seen.size() >= wanted || trials.size() == kLaterTrials) break;
      const auto plan = planner.plan(schedule);
      if (!plan || plan->excess(target_) > 0) continue;
      if (std::ranges::any_of(seen, [&](const auto& other) { return does_the_same(fusion.group, *other, *plan); }))
        continue;
      seen.push_back(plan);
      trials.push_back({&fusion.group, schedule, plan});
    }
    return trials;
  }

  const compiler::Compilation& compilation_;
  const Target& target_;
  TrialRunner runner_;
  Measurements& measurements_;
  const TunerOptions& options_;
  Stopwatch watch_;
  double seconds_per_trial_ = 0;
  std::vector<Fusion> fusions_;
  std::vector<double> predicted_;  // For each fusion.
};

}  // namespace

compiler::Choices tune(const compiler::Compilation& compilation, Device& device, Measurements& measurements,
                       const TunerOptions& options) {
  return Tuner(compilation, device, measurements, options).tune();
}

}  // namespace litefuse

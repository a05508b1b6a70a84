#include "compiler/schedule/search.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/schedule/gemm_sm90_plan.h"
#include "compiler/schedule/kernel_plan.h"

namespace litefuse::compiler {
namespace {

constexpr double kUnusable = 1e12;
constexpr int64_t kLongestTile = 4096;
constexpr int kMaxSteps = 24;

// Sizes that waste little: each is the least that covers the axis with its number of tiles.
std::vector<int64_t> tile_sizes(int64_t extent, int64_t unit) {
  std::vector<int64_t> sizes;
  const auto add = [&](int64_t wanted) {
    if (wanted <= kLongestTile)
      sizes.push_back(std::min(round_up(ceil_div(extent, ceil_div(extent, wanted)), unit), extent));
  };
  for (int64_t size = unit; size < extent; size *= 2) {
    add(size);
    add(round_up(size * 3 / 2, unit));
    if (size >= 16 && size <= kLongestTile) sizes.push_back(size);
  }
  for (int64_t count = 1; count <= 4; ++count) add(ceil_div(extent, count));
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

class Search {
 public:
  Search(const FusionGroup& group, const Target& target, const SearchOptions& options)
      : group_(group),
        target_(target),
        planner_(group, target),
        shape_(group.graph.shape(group.result())),
        variation_(options.variation),
        variant_(options.variant) {
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      sizes_.push_back(tile_sizes(shape_[axis], axis + 1 == shape_.size() ? vector_lanes(group) : 1));
    }
    for (const int threads : {64, 128, 256, 512}) {
      if (threads <= target.max_workgroup_threads) thread_counts_.push_back(threads);
    }
    if (thread_counts_.empty()) thread_counts_.push_back(target.max_workgroup_threads);
    matrix_ = planner_.can_use_tensor_cores();
  }

  std::vector<Candidate> run() {
    const auto widths = static_cast<int>(sizes_.back().size());
    descend(start(widths - 1, true));
    // The rows of such a product share a matrix, and its batch does not.
    if (has_batched_product()) descend(start(widths - 1, true, true));
    if (widths > 2) descend(start(std::min(1, widths - 1), true));
    // Reading everything in place needs next to no shared memory, so this start is nearly always usable.
    const Schedule plain = start(widths - 1, false);
    if (variant_ || cost(plain) < 1.5 * lowest_ || lowest_ >= kUnusable) descend(plain);
    if (lowest_ >= kUnusable) descend(smallest());
    cost_gemm_schedules();
    return usable();
  }

  std::vector<Candidate> around(const Schedule& centre) {
    if (centre.slots > 0) {
      cost_gemm_schedules();
    } else {
      for (const Schedule& schedule : neighbours(centre)) cost(schedule);
    }
    return usable();
  }

 private:
  std::vector<Candidate> usable() const {
    std::vector<Candidate> found;
    for (const auto& [schedule, microseconds] : costs_) {
      if (microseconds < kUnusable) found.push_back({schedule, microseconds});
    }
    std::ranges::stable_sort(found, {}, &Candidate::microseconds);
    return found;
  }

  void cost_gemm_schedules() {
    if (!planner_.can_use_gemm()) return;
    for (const Schedule& schedule : gemm_schedules(group_, target_)) cost(schedule);
  }

  double reluctance(const KernelPlan& plan) const {
    constexpr double kLastResort = 1e4;
    if (!variant_ || variant_ == Variant::kWinograd) return 1;
    const std::vector<Variant> variants = variants_of(group_, plan);
    return variants.empty() || std::ranges::count(variants, *variant_) > 0 ? 1 : kLastResort;
  }

  Blocking blocking() const {
    if (variant_ == Variant::kDirect) return Blocking::kOne;
    return variant_ == Variant::kBlocked ? Blocking::kSeveral : Blocking::kCheapest;
  }

  double cost(const Schedule& schedule) {
    const auto [entry, is_new] = costs_.try_emplace(schedule, std::numeric_limits<double>::infinity());
    if (!is_new) return entry->second;
    if (const std::optional<KernelPlan> plan = planner_.plan(schedule)) {
      constexpr double kSpread = 4;
      const int64_t excess = plan->excess(target_);
      // The excess leads the descent toward plans that fit.
      entry->second = excess == 0 ? plan->microseconds * reluctance(*plan) * noise(variation_, costs_.size(), kSpread)
                                  : kUnusable + static_cast<double>(excess);
      lowest_ = std::min(lowest_, entry->second);
    }
    return entry->second;
  }

  bool resize(Schedule& schedule, size_t axis, int notches) const {
    const std::vector<int64_t>& sizes = sizes_[axis];
    const auto place = std::ranges::find(sizes, schedule.tile[axis]) - sizes.begin();
    const auto moved = std::clamp<ptrdiff_t>(place + notches, 0, std::ssize(sizes) - 1);
    schedule.tile[axis] = sizes[moved];
    return moved != place;
  }

  Schedule smallest() const {
    Schedule schedule{.threads = thread_counts_.front(), .blocking = blocking(), .variation = variation_};
    for (const std::vector<int64_t>& sizes : sizes_) schedule.tile.push_back(sizes.front());
    return schedule;
  }

  bool has_batched_product() const {
    return std::ranges::any_of(group_.graph.ops, [&](const Op& op) {
      return op.as<op::MatMul>() != nullptr && group_.graph.shape(op.inputs[1]).size() > 2;
    });
  }

  // Shrinks the whole tensor, outer axes first, until its tiles are small and fill the device. They stay square,
  // as suits an image, unless they are to keep rows.
  Schedule start(int width, bool shared, bool keep_rows = false) const {
    constexpr int64_t kLargestStart = 4096;
    Schedule schedule{.threads = std::min(256, thread_counts_.back()),
                      .matrix = matrix_ && shared,
                      .share_inputs = shared,
                      .share_weights = shared,
                      .blocking = blocking(),
                      .variation = variation_};
    for (const std::vector<int64_t>& sizes : sizes_) schedule.tile.push_back(sizes.back());
    schedule.tile.back() = sizes_.back()[width];
    const Shape& tile = schedule.tile;
    while (element_count(tile) > std::min(kLargestStart, 3 * element_count(shape_) / 2 / target_.compute_units)) {
      size_t axis = 0;
      while (axis + 3 < tile.size() && tile[axis] == 1) ++axis;
      if (axis + 3 == tile.size() && (keep_rows ? tile[axis] == 1 : tile[axis + 1] > tile[axis])) ++axis;
      if (axis + 1 == tile.size() || !resize(schedule, axis, -1)) break;
    }
    return schedule;
  }

  std::vector<Schedule> neighbours(const Schedule& from) const {
    std::vector<Schedule> near;
    const auto add = [&](const auto& change) {
      Schedule schedule = from;
      if (change(schedule)) near.push_back(std::move(schedule));
    };
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      for (const int notches : {-2, -1, 1, 2}) add([&](Schedule& s) { return resize(s, axis, notches); });
      for (size_t other = 0; other < shape_.size(); ++other) {
        for (const int notches : {1, 2}) {
          add([&](Schedule& s) { return other != axis && resize(s, axis, notches) && resize(s, other, -notches); });
        }
      }
    }
    for (const int threads : thread_counts_) {
      add([&](Schedule& s) { return std::exchange(s.threads, threads) != threads; });
    }
    for (const auto flag :
         {&Schedule::matrix, &Schedule::share_inputs, &Schedule::share_weights, &Schedule::persistent}) {
      add([&](Schedule& s) {
        s.*flag = !(s.*flag);
        if (s.share_weights) s.weight_memory = WeightMemory::kBuffer;
        return matrix_ || !s.matrix;
      });
    }
    for (const WeightMemory memory : {WeightMemory::kBuffer, WeightMemory::kConstantSpace, WeightMemory::kTexture}) {
      add([&](Schedule& s) {
        s.share_weights = false;
        s.weight_memory = memory;
        return variant_ || variation_ != 0 || weight_cost_factor(target_, memory) <= 1;
      });
    }
    return near;
  }

  void descend(Schedule current) {
    for (int step = 0; step < kMaxSteps; ++step) {
      const Schedule from = current;
      double best = cost(from);
      for (const Schedule& schedule : neighbours(from)) {
        if (const double microseconds = cost(schedule); microseconds < best) {
          best = microseconds;
          current = schedule;
        }
      }
      if (current == from) return;
    }
  }

  const FusionGroup& group_;
  const Target& target_;
  KernelPlanner planner_;
  Shape shape_;
  uint64_t variation_;
  std::optional<Variant> variant_;
  std::vector<std::vector<int64_t>> sizes_;  // For each axis.
  std::vector<int> thread_counts_;
  bool matrix_ = false;
  std::map<Schedule, double> costs_;
  double lowest_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::vector<Candidate> search_schedules(const FusionGroup& group, const Target& target, const SearchOptions& options) {
  return Search(group, target, options).run();
}

std::vector<Candidate> schedules_near(const FusionGroup& group, const Target& target, const Schedule& centre) {
  return Search(group, target, {}).around(centre);
}

}  // namespace litefuse::compiler

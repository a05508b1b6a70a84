#include "compiler/schedule/tile_strategy.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/schedule/tile_plan.h"

namespace litefuse::compiler {
namespace {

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
  Search(const FusionGroup& group, const Target& target, bool tensor_cores, const SearchOptions& options,
         const Evaluate& evaluate)
      : group_(group),
        target_(target),
        evaluate_(evaluate),
        shape_(group.graph.shape(group.result())),
        variation_(options.variation),
        variant_(options.variant),
        matrix_(tensor_cores) {
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      sizes_.push_back(tile_sizes(shape_[axis], axis + 1 == shape_.size() ? vector_lanes(group) : 1));
    }
    for (const int threads : {64, 128, 256, 512}) {
      if (threads <= target.max_workgroup_threads) thread_counts_.push_back(threads);
    }
    if (thread_counts_.empty()) thread_counts_.push_back(target.max_workgroup_threads);
  }

  void run() {
    const auto widths = static_cast<int>(sizes_.back().size());
    descend(start(widths - 1, true));
    // The rows of such a matmul share a matrix, and its batch does not.
    if (has_batched_product()) descend(start(widths - 1, true, true));
    if (widths > 2) descend(start(std::min(1, widths - 1), true));
    // Reading everything in place needs next to no shared memory, so this start is nearly always usable.
    const TileSchedule plain = start(widths - 1, false);
    if (variant_ || cost(plain) < 1.5 * lowest_ || lowest_ >= kUnusable) descend(plain);
    if (lowest_ >= kUnusable) descend(smallest());
  }

  void around(const TileSchedule& centre) {
    for (const TileSchedule& schedule : neighbours(centre)) cost(schedule);
  }

 private:
  Blocking blocking() const {
    if (variant_ == Variant::kDirect) return Blocking::kOne;
    return variant_ == Variant::kBlocked ? Blocking::kSeveral : Blocking::kCheapest;
  }

  double cost(const TileSchedule& schedule) {
    const double microseconds = evaluate_(schedule);
    lowest_ = std::min(lowest_, microseconds);
    return microseconds;
  }

  bool resize(TileSchedule& schedule, size_t axis, int notches) const {
    const std::vector<int64_t>& sizes = sizes_[axis];
    const auto position = std::ranges::find(sizes, schedule.tile[axis]) - sizes.begin();
    const auto moved = std::clamp<ptrdiff_t>(position + notches, 0, std::ssize(sizes) - 1);
    schedule.tile[axis] = sizes[moved];
    return moved != position;
  }

  TileSchedule smallest() const {
    TileSchedule schedule{.threads = thread_counts_.front(), .blocking = blocking(), .variation = variation_};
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
  TileSchedule start(int width, bool shared, bool keep_rows = false) const {
    constexpr int64_t kLargestStart = 4096;
    TileSchedule schedule{.threads = std::min(256, thread_counts_.back()),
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

  std::vector<TileSchedule> neighbours(const TileSchedule& from) const {
    std::vector<TileSchedule> near;
    const auto add = [&](const auto& change) {
      TileSchedule schedule = from;
      if (change(schedule)) near.push_back(std::move(schedule));
    };
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      for (const int notches : {-2, -1, 1, 2}) add([&](TileSchedule& s) { return resize(s, axis, notches); });
      for (size_t other = 0; other < shape_.size(); ++other) {
        for (const int notches : {1, 2}) {
          add([&](TileSchedule& s) { return other != axis && resize(s, axis, notches) && resize(s, other, -notches); });
        }
      }
    }
    for (const int threads : thread_counts_) {
      add([&](TileSchedule& s) { return std::exchange(s.threads, threads) != threads; });
    }
    for (const auto flag : {&TileSchedule::matrix, &TileSchedule::share_inputs, &TileSchedule::share_weights,
                            &TileSchedule::persistent}) {
      add([&](TileSchedule& s) {
        s.*flag = !(s.*flag);
        if (s.share_weights) s.weight_memory = WeightMemory::kBuffer;
        return matrix_ || !s.matrix;
      });
    }
    for (const WeightMemory memory : {WeightMemory::kBuffer, WeightMemory::kConstantSpace, WeightMemory::kTexture}) {
      add([&](TileSchedule& s) {
        s.share_weights = false;
        s.weight_memory = memory;
        return variant_ || variation_ != 0 || weight_cost_factor(target_, memory) <= 1;
      });
    }
    return near;
  }

  void descend(TileSchedule current) {
    for (int step = 0; step < kMaxSteps; ++step) {
      const TileSchedule from = current;
      double best = cost(from);
      for (const TileSchedule& schedule : neighbours(from)) {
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
  const Evaluate& evaluate_;
  Shape shape_;
  uint64_t variation_;
  std::optional<Variant> variant_;
  bool matrix_;
  std::vector<std::vector<int64_t>> sizes_;  // For each axis.
  std::vector<int> thread_counts_;
  double lowest_ = std::numeric_limits<double>::infinity();
};

class TileStrategy final : public Strategy {
 public:
  TileStrategy(const FusionGroup& group, const Target& target)
      : group_(group), target_(target), planner_(group, target) {}

  std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) override {
    std::optional<TilePlan> plan = planner_.plan(std::get<TileSchedule>(schedule));
    return plan ? std::make_shared<const TilePlan>(std::move(*plan)) : nullptr;
  }

  void search(const SearchOptions& options, const Evaluate& evaluate) override {
    Search(group_, target_, planner_.can_use_tensor_cores(), options, evaluate).run();
  }

  void search_near(const Schedule& centre, const Evaluate& evaluate) override {
    Search(group_, target_, planner_.can_use_tensor_cores(), {}, evaluate).around(std::get<TileSchedule>(centre));
  }

 private:
  const FusionGroup& group_;
  const Target& target_;
  TilePlanner planner_;
};

}  // namespace

std::unique_ptr<Strategy> make_tile_strategy(const FusionGroup& group, const Target& target) {
  return std::ranges::any_of(group.graph.ops, has_own_kernel) ? nullptr : std::make_unique<TileStrategy>(group, target);
}

}  // namespace litefuse::compiler

#include "runtime/ranges/range_finder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"

namespace litefuse {
namespace {

constexpr size_t kMaxRanges = 16;
// A limit is at most 1.5 times the extents below it, but where a run is so short that launches take most of its time.
constexpr auto kBatchLimits = std::to_array<int64_t>({1, 2, 4, 6, 8, 12, 16, 24, 32, 48});
constexpr auto kLimits = std::to_array<int64_t>({32, 64, 96, 128, 192, 256, 320, 384, 512});

bool fit_within(const Shapes& shapes, const Shapes& limits) {
  return std::ranges::equal(shapes, limits, [](const Shape& shape, const Shape& limit) {
    return std::ranges::equal(shape, limit, std::less_equal());
  });
}

}  // namespace

int64_t range_limit(int64_t extent, bool is_batch) {
  if (is_batch && extent <= kBatchLimits.back()) return *std::ranges::lower_bound(kBatchLimits, extent);
  if (extent <= kLimits.back()) return *std::ranges::lower_bound(kLimits, extent);
  // Four to an octave, since the cost of attention is quadratic.
  return round_up(extent, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(extent))) / 4);
}

void RangeFinder::note_first_run(const Shapes& shapes) {
  steps_ = first_ = shapes;
  for (Shape& steps : steps_) std::ranges::fill(steps, 0);
}

template <typename Change>
Shapes RangeFinder::change_free_axes(Shapes shapes, const Change& change) const {
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
      if (steps_[i][axis] != 0)
        shapes[i][axis] = change(shapes[i][axis], steps_[i][axis], is_batch_axis(axis, shapes[i].size()));
    }
  }
  return shapes;
}

// A model may not take the limits: it may want whole frames, or have a table of positions that ends before them. Its
// range then ends at the first extent beyond them, or else the last before them, that is a whole number of steps away.
std::shared_ptr<ShapeRange> RangeFinder::make_range(const Instance& instance, LowerOptions options,
                                                    const Shapes& limits) const {
  const Shapes shapes = options.input_shapes;
  std::shared_ptr<ShapeRange> range;
  const auto takes = [&](Shapes largest) {
    options.input_shapes = std::move(largest);
    try {
      range = std::make_shared<ShapeRange>(instance, options);
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  int64_t too_many = 0;  // Steps.
  const Shapes beyond = change_free_axes(shapes, [&](int64_t extent, int64_t step, bool is_batch) {
    const int64_t room = range_limit(extent, is_batch) - extent;
    too_many = std::max(too_many, room / step + 1);
    return step <= extent / 2 ? extent + round_up(room, step) : extent + room;
  });
  if (takes(limits) || (beyond != limits && takes(beyond))) return range;
  for (int64_t enough = -1; enough + 1 < too_many;) {
    const int64_t count = enough < 0 ? 0 : (enough + too_many) / 2;
    const auto advance = [&](int64_t extent, int64_t step, bool is_batch) {
      return extent + std::min(count, (range_limit(extent, is_batch) - extent) / step) * step;
    };
    (takes(change_free_axes(shapes, advance)) ? enough : too_many) = count;
  }
  return range;
}

std::shared_ptr<ShapeRange> RangeFinder::find(const Instance& instance, const LowerOptions& options) {
  const Shapes& shapes = options.input_shapes;
  const auto is_empty = [](const Shape& shape) { return element_count(shape) == 0; };
  if (!std::ranges::equal(shapes, first_, {}, &Shape::size, &Shape::size) || shapes == first_ ||
      std::ranges::any_of(shapes, is_empty)) {
    return nullptr;
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t axis = 0; axis < shapes[i].size(); ++axis)
      steps_[i][axis] = std::gcd(steps_[i][axis], shapes[i][axis] - first_[i][axis]);
  }
  const Shapes limits = change_free_axes(
      shapes, [](int64_t extent, int64_t /*step*/, bool is_batch) { return range_limit(extent, is_batch); });
  const auto found = std::ranges::find(ranges_, limits, &Entry::limits);
  if (found != ranges_.end() && fit_within(shapes, found->range->largest())) {
    ranges_.splice(ranges_.begin(), ranges_, found);
    return found->range;
  }

  // One more than half is odd, and stays odd after each stride of 2, so it needs what any other extent does.
  const Shapes uneven =
      change_free_axes(limits, [](int64_t limit, int64_t /*step*/, bool /*is_batch*/) { return limit / 2 + 1; });
  const Shapes shortest = change_free_axes(uneven, [](int64_t extent, int64_t /*step*/, bool is_batch) {
    return !is_batch && extent < kLimits.front() ? 2 : extent;
  });
  std::shared_ptr<ShapeRange> range = uneven == limits ? nullptr : make_range(instance, options, limits);
  if (!range) return nullptr;
  for (const Shapes* sample : {&uneven, &shortest}) {
    try {
      if (sample == &uneven || shortest != uneven) range->prepare_for(*sample);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): each shape is checked when it is loaded.
    }
  }
  if (found != ranges_.end()) ranges_.erase(found);
  ranges_.push_front({limits, range});
  if (ranges_.size() > kMaxRanges) ranges_.pop_back();
  return range;
}

bool RangeFinder::holds(const ShapeRange* range) const {
  return std::ranges::any_of(ranges_, [&](const Entry& entry) { return entry.range.get() == range; });
}

}  // namespace litefuse

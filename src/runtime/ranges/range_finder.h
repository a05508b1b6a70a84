#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "runtime/ranges/shape_range.h"

namespace litefuse {

// The largest extent of the range that holds this one. A batch has finer ranges, since one item is much work.
int64_t range_limit(int64_t extent, bool is_batch);

// The leading axis of a tensor that has several.
constexpr bool is_batch_axis(size_t axis, size_t rank) { return axis == 0 && rank > 1; }

// Sorts the input shapes of one subgraph into ranges. An axis is free once it has had another extent than in the first
// run, whatever the file declares, so an axis that never changes is never padded.
class RangeFinder {
 public:
  bool has_first_run() const { return !first_.empty(); }
  void note_first_run(const Shapes& shapes);

  // Null if these shapes should have kernels of their own.
  std::shared_ptr<ShapeRange> find(const Instance& instance, const LowerOptions& options);
  // Whether `find` may still give it. Only so many are kept, since each holds an arena on the device.
  bool holds(const ShapeRange* range) const;
  void drop_ranges() { ranges_.clear(); }

 private:
  struct Entry {
    Shapes limits;
    std::shared_ptr<ShapeRange> range;
  };

  // Gives `change(extent, step, is_batch)` in place of each free extent.
  template <typename Change>
  Shapes change_free_axes(Shapes shapes, const Change& change) const;
  std::shared_ptr<ShapeRange> make_range(const Instance& instance, LowerOptions options, const Shapes& limits) const;

  Shapes first_;
  Shapes steps_;             // For each axis, the greatest common divisor of its changes, which is 0 unless it is free.
  std::list<Entry> ranges_;  // The most recently used first.
};

}  // namespace litefuse

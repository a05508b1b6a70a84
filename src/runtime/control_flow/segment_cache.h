#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <vector>

#include "runtime/control_flow/compiled_segment.h"
#include "runtime/instance.h"

namespace litefuse {

// Where a segment begins.
struct Site {
  int subgraph = 0;
  size_t first = 0;
  bool one_op = false;  // It is that op alone, lowered for the values of its arguments.

  auto operator<=>(const Site&) const = default;
};

// The segments of one subgraph and of those that it calls, for one set of input shapes. Each is lowered when a walk
// first meets it with a set of shapes and constants.
class SegmentCache {
 public:
  SegmentCache(const Instance& instance, LowerOptions options);

  const Instance& instance() const { return instance_; }
  const LowerOptions& options() const { return options_; }
  // The segment of a subgraph that needs no state and no step on the host, and else null.
  CompiledSegment* only_segment() const { return only_segment_; }
  // The walks that a run takes. Such a segment holds the whole batch; otherwise each item may go its own way.
  int64_t walks() const { return only_segment_ != nullptr ? 1 : options_.batch; }
  // The inputs of one walk, without contents.
  std::vector<Value> input_placeholders() const;

  // The reference lasts until the next call for that site.
  CompiledSegment& find_or_lower(const Site& site, const CompiledSegment::Find& find);
  CompiledSegment lower(const Site& site, const CompiledSegment::Find& find) const;
  const std::list<CompiledSegment>& at(const Site& site) { return segments_[site]; }
  // The inputs whose values the op at a `one_op` site has asked for.
  std::set<lowering::Key>& arguments_at(const Site& site) { return arguments_[site]; }

 private:
  const Instance& instance_;
  LowerOptions options_;
  std::map<Site, std::list<CompiledSegment>> segments_;  // The most recently used first.
  std::map<Site, std::set<lowering::Key>> arguments_;
  CompiledSegment* only_segment_ = nullptr;
};

}  // namespace litefuse

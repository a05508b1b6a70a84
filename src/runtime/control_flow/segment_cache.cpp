#include "runtime/control_flow/segment_cache.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace litefuse {
namespace {

// Limits for one site, whose shapes may change in every iteration of a loop.
constexpr size_t kMaxSegments = 256;
constexpr int64_t kMaxDeviceBytes = int64_t{1} << 30;

void evict(std::list<CompiledSegment>& segments) {
  int64_t bytes = 0;
  for (const CompiledSegment& segment : segments) bytes += segment.footprint().device_bytes;
  while (segments.size() > kMaxSegments || (segments.size() > 2 && bytes > kMaxDeviceBytes)) {
    bytes -= segments.back().footprint().device_bytes;
    segments.pop_back();
  }
}

}  // namespace

SegmentCache::SegmentCache(const Instance& instance, LowerOptions options)
    : instance_(instance), options_(std::move(options)) {
  if (std::optional<WholeGraph> whole = lower_whole(instance.outline, options_)) {
    const model::Subgraph& subgraph = instance.file->model.subgraphs[options_.subgraph];
    only_segment_ = &segments_[{options_.subgraph}].emplace_back(std::move(*whole), subgraph);
  }
}

std::vector<Value> SegmentCache::input_placeholders() const {
  std::vector<Value> values;
  if (only_segment_ != nullptr) {
    for (const lowering::Segment::Link& read : only_segment_->reads()) values.push_back({read.operand});
    return values;
  }
  for (lowering::Operand& operand : input_operands(instance_.file->model, options_))
    values.push_back({std::move(operand)});
  return values;
}

CompiledSegment SegmentCache::lower(const Site& site, const CompiledSegment::Find& find) const {
  const auto find_operand = [&](lowering::Key key) {
    const Value* value = find(key);
    return value == nullptr ? nullptr : &value->operand;
  };
  const auto kept = site.subgraph == options_.subgraph ? std::span(options_.kept) : std::span<const int>();
  const lowering::SegmentRequest request = {site.subgraph, site.first,  find_operand,
                                            kept,          site.one_op, options_.keeps_structure};
  return {lowering::lower_segment(instance_.outline, request), site.subgraph != options_.subgraph};
}

CompiledSegment& SegmentCache::find_or_lower(const Site& site, const CompiledSegment::Find& find) {
  std::list<CompiledSegment>& segments = segments_[site];
  const auto found = std::ranges::find_if(segments, [&](const CompiledSegment& segment) { return segment.fits(find); });
  if (found != segments.end()) {
    segments.splice(segments.begin(), segments, found);
  } else {
    segments.push_front(lower(site, find));
    evict(segments);
  }
  return segments.front();
}

}  // namespace litefuse

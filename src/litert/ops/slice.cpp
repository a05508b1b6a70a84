// The ops that take parts of a tensor.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/infer.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

// One entry of an input of rank 1 that is computed at run time.
Term entry_of(const Node& node, size_t input, int64_t entry) {
  return Term{&node.builder, node.input(input, 1)}.slice(0, entry, 1);
}

// Takes `count` elements from a start that is computed at run time.
Term slice_from(Term x, int64_t axis, Term start, int64_t count) {
  const int64_t extent = x.shape()[axis];
  if (count > extent) reject("{} elements are more than axis {} of {} has", count, axis, to_string(x.shape()));
  const Term is_negative = start < 0;
  x.builder->forbid(max(is_negative, start > extent - count).id, "an index is out of range");
  if (count == extent) return x;
  Shape along(x.rank(), 1);
  along[axis] = count;
  return x.emit(op::Gather{axis}, (counting(*x.builder, count) + start.to(ElementType::kI32)).reshape(along));
}

Results slice(const Node& node) {
  const Shape input = node.shape(0);
  const int64_t rank = std::ssize(input);
  const Shape sizes = node.integers(2, rank);
  if (!node.is_known(1) && std::ranges::all_of(sizes, [](int64_t size) { return size > 0; })) {
    Term x = input_term(node, 0);
    for (int64_t axis = 0; axis < rank; ++axis) x = slice_from(x, axis, entry_of(node, 1, axis), sizes[axis]);
    return x.id;
  }
  op::Slice slice{node.integers(1, rank), std::vector<int64_t>(rank, 1), sizes};
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (slice.shape[axis] == -1) slice.shape[axis] = input[axis] - slice.start[axis];
  }
  return node.builder.emit(slice, {node.input(0)});
}

// One entry of a STRIDED_SLICE, as in Python's `begin:end:step`. The default takes a whole axis.
struct Range {
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  int64_t step = 1;
  bool end_is_relative = false;
};

void append_range(op::Slice& slice, const Range& range, int64_t extent) {
  if (range.step == 0) reject("a stride is 0");
  const bool forward = range.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + extent;
  const auto resolve = [&](int64_t index) { return std::clamp(index < 0 ? index + extent : index, low, high); };
  const int64_t start = range.begin ? resolve(*range.begin) : forward ? low : high;
  const int64_t stop = range.end ? resolve(*range.end + (range.end_is_relative ? start : 0)) : forward ? high : low;
  const int64_t count = std::max<int64_t>(ceil_div(forward ? stop - start : start - stop, std::abs(range.step)), 0);
  slice.start.push_back(start);
  slice.step.push_back(count > 1 ? range.step : 1);
  slice.shape.push_back(count);
}

// As in `x[:, i]`, whose shape does not depend on i. Nothing if the op does more than that.
std::optional<TensorId> pick_at_run_time(const Node& node) {
  const model::Options& options = node.options;
  const std::vector<int64_t> steps = node.integers(3);
  Term x = input_term(node, 0);
  const auto picks = [&](int64_t axis) { return (options.shrink_axis_mask >> axis & 1) != 0; };
  if (options.ellipsis_mask != 0 || options.new_axis_mask != 0 || std::ssize(steps) > x.rank()) return std::nullopt;
  for (int64_t axis = 0; axis < std::ssize(steps); ++axis) {
    const int32_t open_ends = picks(axis) ? ~options.begin_mask : options.begin_mask & options.end_mask;
    if (steps[axis] != 1 || (open_ends >> axis & 1) == 0) return std::nullopt;
  }
  Shape shape = x.shape();
  for (int64_t axis = std::ssize(steps) - 1; axis >= 0; --axis) {
    if (!picks(axis)) continue;
    const Term index = entry_of(node, 1, axis);
    const Term counts_back = index < 0;
    x = slice_from(x, axis, select(counts_back, index + shape[axis], index), 1);
    shape.erase(shape.begin() + axis);
  }
  return x.reshape(shape).id;
}

Results strided_slice(const Node& node) {
  if (!node.is_known(1)) {
    if (const std::optional<TensorId> picked = pick_at_run_time(node)) return *picked;
  }
  const model::Options& options = node.options;
  const Shape input = node.shape(0);
  const std::vector<int64_t> begin = node.integers(1);
  const int64_t entries = std::ssize(begin);
  const std::vector<int64_t> end = node.integers(2, entries);
  const std::vector<int64_t> step = node.integers(3, entries);
  if (begin.size() > kMaxRank) reject("it has {} entries, above the limit of {}", entries, kMaxRank);
  const uint32_t in_use = (1U << begin.size()) - 1;
  const uint32_t ellipses = options.ellipsis_mask & in_use;
  const uint32_t new_axes = options.new_axis_mask & in_use & ~ellipses;
  if (std::popcount(ellipses) > 1) reject("it has more than one ellipsis");
  const int64_t named_axes = entries - std::popcount(ellipses | new_axes);
  if (named_axes > std::ssize(input)) reject("it slices {} axes of {}", named_axes, to_string(input));

  op::Slice slice;
  Shape output;
  const auto take = [&](const Range& range) {
    append_range(slice, range, input[slice.shape.size()]);
    output.push_back(slice.shape.back());
  };
  for (int64_t i = 0; i < entries; ++i) {
    const auto in = [&](uint32_t mask) { return ((mask >> i) & 1U) != 0; };
    if (in(ellipses)) {
      for (int64_t axis = named_axes; axis < std::ssize(input); ++axis) take({});
    } else if (in(new_axes)) {
      output.push_back(1);
    } else if (in(options.shrink_axis_mask)) {
      const int64_t extent = input[slice.shape.size()];
      const int64_t index = in(options.begin_mask) ? (step[i] > 0 ? 0 : -1) : begin[i];
      if (index < -extent || index >= extent) reject("index {} is outside an axis of {}", index, extent);
      append_range(slice, {.begin = index, .end = 1, .end_is_relative = true}, extent);
    } else {
      Range range{.step = step[i], .end_is_relative = options.offset != 0};
      if (!in(options.begin_mask)) range.begin = begin[i];
      if (!in(options.end_mask)) range.end = end[i];
      take(range);
    }
  }
  while (slice.shape.size() < input.size()) take({});
  return node.builder.reshape(node.builder.emit(slice, {node.input(0)}), output);
}

Results reverse(const Node& node) {
  const Shape input = node.shape(0);
  op::Slice slice{std::vector<int64_t>(input.size(), 0), std::vector<int64_t>(input.size(), 1), input};
  for (const int64_t given : node.integers(1)) {
    const int64_t axis = resolve_axis(given, std::ssize(input));
    slice.start[axis] = input[axis] - 1;
    slice.step[axis] = -1;
  }
  return node.builder.emit(slice, {node.input(0)});
}

std::vector<TensorId> cut(GraphBuilder& b, TensorId x, int64_t axis, const std::vector<int64_t>& sizes) {
  std::vector<TensorId> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(b.slice(x, axis, start, size));
    start += size;
  }
  if (start != b.shape(x)[axis])
    reject("axis {} of {} does not split into {}", axis, to_string(b.shape(x)), to_string(sizes));
  return parts;
}

Results split(const Node& node) {
  const Shape input = node.shape(1);
  const int64_t axis = resolve_axis(node.integer(0), std::ssize(input));
  return cut(node.builder, node.input(1), axis, std::vector(node.output_count(), input[axis] / node.output_count()));
}

Results split_v(const Node& node) {
  const Shape input = node.shape(0);
  const int64_t axis = resolve_axis(node.integer(2), std::ssize(input));
  std::vector<int64_t> sizes = node.integers(1, node.output_count());
  const auto free = std::find(sizes.begin(), sizes.end(), -1);
  if (free != sizes.end()) *free = input[axis] - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  return cut(node.builder, node.input(0), axis, sizes);
}

Results unpack(const Node& node) {
  Shape shape = node.shape(0);
  const int64_t axis = resolve_axis(node.options.axis, std::ssize(shape));
  shape.erase(shape.begin() + axis);
  std::vector<TensorId> parts = cut(node.builder, node.input(0), axis, std::vector<int64_t>(node.output_count(), 1));
  for (TensorId& part : parts) part = node.builder.reshape(part, shape);
  return parts;
}

constexpr auto kRules = std::to_array<Rule>({
    {"REVERSE_V2", reverse, Trait::kIgnoresScale},
    {"SLICE", slice, Trait::kIgnoresScale},
    {"SPLIT", split, Trait::kIgnoresScale},
    {"SPLIT_V", split_v, Trait::kIgnoresScale},
    {"STRIDED_SLICE", strided_slice, Trait::kIgnoresScale},
    {"UNPACK", unpack, Trait::kIgnoresScale},
});

}  // namespace

std::span<const Rule> slice_rules() { return kRules; }

}  // namespace litefuse::lowering

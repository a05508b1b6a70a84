#include "graph/pad/layout.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace litefuse::padding {
namespace {

// They are computed on the host for each shape, and may be uploaded.
constexpr int64_t kMaxListedPositions = int64_t{1} << 22;

bool flattens_to_prefix(std::span<const Axis> layout) {
  bool is_inner = false;  // An axis before it has several indices.
  for (const Axis& axis : layout) {
    if (!axis.is_prefix() || (is_inner && !axis.is_full())) return false;
    is_inner = is_inner || axis.extent > 1;
  }
  return true;
}

std::optional<Layout> split(const Axis& flat, std::span<const Axis> shapes) {
  Layout layout(shapes.begin(), shapes.end());
  if (flat.is_prefix() && flattens_to_prefix(layout)) return layout;
  const Shape dense = dense_strides(extents_of(shapes));
  const Shape padded = dense_strides(capacities_of(shapes));
  for (size_t i = 0; i < layout.size(); ++i) {
    std::vector<int32_t> positions(layout[i].extent);
    for (int64_t index = 0; index < layout[i].extent; ++index)
      positions[index] = static_cast<int32_t>(flat.position(index * dense[i]) / padded[i] % layout[i].capacity);
    layout[i] = Axis::at(layout[i].capacity, std::move(positions));
  }
  return flatten(layout) == flat ? std::optional(layout) : std::nullopt;
}

}  // namespace

Axis Axis::at(int64_t capacity, std::vector<int32_t> positions) {
  const int64_t extent = std::ssize(positions);
  for (int64_t index = 0; index < extent; ++index) {
    if (positions[index] != index) return {extent, capacity, std::move(positions)};
  }
  return {extent, capacity};
}

Layout prefix_layout(const Shape& extents, const Shape& capacities) {
  const auto fits = [](int64_t extent, int64_t capacity) { return extent >= 1 && extent <= capacity; };
  if (!std::ranges::equal(extents, capacities, fits))
    reject("{} does not fit in {}, its shape for the largest inputs", to_string(extents), to_string(capacities));
  Layout layout;
  layout.reserve(extents.size());
  for (size_t i = 0; i < extents.size(); ++i) layout.push_back({extents[i], capacities[i]});
  return layout;
}

Shape extents_of(std::span<const Axis> layout) {
  Shape shape(layout.size());
  std::ranges::transform(layout, shape.begin(), &Axis::extent);
  return shape;
}

Shape capacities_of(std::span<const Axis> layout) {
  Shape shape(layout.size());
  std::ranges::transform(layout, shape.begin(), &Axis::capacity);
  return shape;
}

Axis flatten(std::span<const Axis> layout) {
  const int64_t extent = element_count(extents_of(layout));
  const int64_t capacity = element_count(capacities_of(layout));
  if (flattens_to_prefix(layout)) return {extent, capacity};
  if (capacity > kMaxListedPositions) reject("it merges padded axes into one of {} elements", capacity);
  std::vector<int32_t> positions = {0};
  for (const Axis& axis : layout) {
    std::vector<int32_t> finer;
    finer.reserve(positions.size() * axis.extent);
    for (const int32_t outer : positions) {
      for (int64_t index = 0; index < axis.extent; ++index)
        finer.push_back(static_cast<int32_t>(outer * axis.capacity + axis.position(index)));
    }
    positions = std::move(finer);
  }
  return Axis::at(capacity, std::move(positions));
}

// Takes the shortest groups of axes that have the same size before and after, in both tensors.
std::optional<Layout> reshaped(const Layout& layout, const Layout& shapes) {
  Layout result;
  size_t from = 0;
  size_t to = 0;
  const auto has_more = [&] { return from < layout.size() || to < shapes.size(); };
  while (has_more()) {
    const size_t first_from = from;
    const size_t first_to = to;
    Axis before;
    Axis after;
    do {
      const bool takes_before = to == shapes.size() || (from < layout.size() && before.capacity <= after.capacity);
      const Axis& axis = takes_before ? layout[from++] : shapes[to++];
      Axis& size = takes_before ? before : after;
      size.extent *= axis.extent;
      size.capacity *= axis.capacity;
    } while (before != after && has_more());
    const std::optional<Layout> group = split(flatten(std::span(layout).subspan(first_from, from - first_from)),
                                              std::span(shapes).subspan(first_to, to - first_to));
    if (!group) return std::nullopt;
    result.insert(result.end(), group->begin(), group->end());
  }
  return result;
}

void for_each_run(const Layout& layout,
                  const std::function<void(int64_t dense, int64_t padded, int64_t count)>& visit) {
  size_t outer = layout.size();
  while (outer > 0 && flattens_to_prefix(std::span(layout).subspan(outer - 1))) --outer;
  const Axis run = flatten(std::span(layout).subspan(outer));
  const Axis rows = flatten(std::span(layout).first(outer));
  for (int64_t row = 0; row < rows.extent; ++row)
    visit(row * run.extent, rows.position(row) * run.capacity, run.extent);
}

}  // namespace litefuse::padding

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tensor/shape.h"

// Where the elements of a tensor lie within a larger one. All else in the larger one is padding, and may hold anything.
namespace litefuse::padding {

struct Axis {
  int64_t extent = 1;
  int64_t capacity = 1;
  // Of each index, if they are not the first `extent`. Merging [batch, length], for one, leaves a gap after each row.
  std::vector<int32_t> positions;

  static Axis at(int64_t capacity, std::vector<int32_t> positions);

  int64_t position(int64_t index) const { return positions.empty() ? index : positions[index]; }
  bool is_prefix() const { return positions.empty(); }
  bool is_full() const { return extent == capacity; }
  bool operator==(const Axis&) const = default;
};

using Layout = std::vector<Axis>;

// Each axis has its padding at the end. Throws an InputError if the extents do not fit.
Layout prefix_layout(const Shape& extents, const Shape& capacities);
Shape extents_of(std::span<const Axis> layout);
Shape capacities_of(std::span<const Axis> layout);

// The axes as one, in row-major order. Throws an InputError if too many positions would have to be listed.
Axis flatten(std::span<const Axis> layout);

// The layout after both tensors are reshaped, to the extents and the capacities of `shapes`. Nothing if the elements
// then form no grid.
std::optional<Layout> reshaped(const Layout& layout, const Layout& shapes);

// Visits the runs of elements that are consecutive in both tensors: their offsets in each, and their count.
void for_each_run(const Layout& layout, const std::function<void(int64_t dense, int64_t padded, int64_t count)>& visit);

}  // namespace litefuse::padding

#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/stages.h"

namespace litefuse::compiler {

constexpr int kNoGridAxis = -1;

// Along one axis, the tile at position p of the grid's `grid_axis` covers `extent` elements from p * step + offset.
struct Span {
  int grid_axis = kNoGridAxis;
  int64_t step = 0;
  int64_t offset = 0;
  int64_t extent = 1;

  int64_t end() const { return offset + extent; }
  bool operator==(const Span&) const = default;
};

using Region = std::vector<Span>;

Shape extents(const Region& region);

// What one tile of a fusion group's result needs of each tensor.
struct Regions {
  Shape grid;  // Tiles along each axis of the result.
  std::vector<Region> needed;
  // For a stage's root: what it computes. That leaves out the parts that lie outside the tensor for every tile.
  std::vector<Region> computed;
};

// Gives nothing if the stages cannot work with such tiles.
std::optional<Regions> infer_regions(const FusionGroup& group, const Stages& stages, const Shape& tile);

// The elements in a 16-byte vector of the type that the fusion group mostly stores.
inline int64_t vector_lanes(const FusionGroup& group) { return group.stores_fp16 ? 8 : 4; }

}  // namespace litefuse::compiler

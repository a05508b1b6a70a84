#include "kernels/access/tile.h"

namespace litefuse::kernels {

Index Tile::address(const Coords& at) const {
  Index index = 0;
  for (size_t axis = 0; axis < at.size(); ++axis) {
    const int64_t extent = box.extent[axis];
    index = index * (axis + 1 == at.size() ? pitch : extent) + clamp(at[axis] - box.origin[axis], 0, extent - 1);
  }
  return first + index;
}

Source read_tile(KernelBuilder& k, const Tile& tile, const Shape& shape, bool zero_outside) {
  return {shape, [&k, tile](const Coords& at) { return k.load(tile.memory, tile.address(at)); }, zero_outside};
}

Sink write_tile(KernelBuilder& k, const Tile& tile, const Shape& shape, bool zero_outside) {
  return [&k, tile, shape, zero_outside](const Coords& first, std::span<const Value> lanes) {
    Values values(lanes.begin(), lanes.end());
    for (size_t i = 0; zero_outside && i < values.size(); ++i) {
      values[i] = select(contains(shape, next_lane(first, static_cast<int64_t>(i))), values[i], 0.0F);
    }
    k.store_or_copy(tile.memory, tile.address(first), values);
  };
}

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"

namespace litefuse::kernels {

// A box of a tensor, in row-major order. It is in shared memory, unless it holds constants.
struct Tile {
  ir::Memory memory;
  Box box;
  int64_t pitch = 0;  // Elements from one row of the last axis to the next.
  Index first;

  // Coordinates are the tensor's. Those outside the box are moved to its edge.
  Index address(const Coords& at) const;
};

// With `zero_outside`, the parts of the box that lie outside the tensor hold zeros: convolutions then need no guards.
Source read_tile(KernelBuilder& k, const Tile& tile, const Shape& shape, bool zero_outside);
Sink write_tile(KernelBuilder& k, const Tile& tile, const Shape& shape, bool zero_outside);

}  // namespace litefuse::kernels

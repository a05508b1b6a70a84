#pragma once

#include "kernels/access/source.h"

namespace litefuse::kernels {

// How the rows of a box map to those of matrix fragments, which must lie evenly spaced in the left tile. The inner axes
// form runs of such rows, in which those that fall on the tile's halo are computed and thrown away. Each run begins
// a new fragment.
struct FragmentRows {
  Shape runs;          // For each axis, its extent if it counts runs, and else 1.
  Shape steps;         // For each axis within a run, the rows from one position to the next, and else 0.
  int64_t stride = 0;  // Rows of the left tile from one row of a run to the next; 0 if a run has only one.
  int64_t length = 1;  // Of a run.
  int64_t height = 1;  // Of a fragment.

  int64_t fragments_in_run() const;
  int64_t fragments() const { return element_count(runs) * fragments_in_run(); }

  // Rows count through all fragments, and coordinates from the box's origin.
  Index row_at(const Coords& at) const;
  // For a row on the halo, they lie beyond the box.
  Coords coords_of(const Index& fragment, const Index& row_in_fragment) const;
};

// The layout with the fewest fragments. A step along axis i of the box is `tile_steps[i]` rows of the left tile.
FragmentRows lay_out_rows(const Shape& box, const Shape& tile_steps, int64_t height);

}  // namespace litefuse::kernels

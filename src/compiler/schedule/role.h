#pragma once

#include "tensor/element_type.h"

namespace litefuse::compiler {

// How a tile kernel holds one tensor of its fusion group.
struct Role {
  int producer = -1;
  bool outside = false;  // An input or a constant, or a view of those alone.
  bool written = false;  // To global memory.
  bool texels = false;   // Into an image.
  bool shared = false;   // It has a tile.
  bool zero_outside = false;
  bool matrix_operand = false;
  bool padded_rows = false;  // Its tile is accessed across rows, which are padded against bank conflicts.
  bool weights = false;      // The constant right operand of a contraction.
  ElementType element = ElementType::kF32;  // Of its tile, or of a constant as packed.
};

}  // namespace litefuse::compiler

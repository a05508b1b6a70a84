#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "tensor/packing.h"
#include "tensor/storage.h"

// A kernel's constants lie in one block of memory, in the order in which it reads them. Only shared weights
// (see StorageLocation) have buffers of their own.
namespace litefuse::compiler {

// One constant, or a part of one.
struct PackedConstant {
  TensorId tensor = -1;
  Shape shape;  // As which the tensor is taken; it has the same elements.
  Packing packing;
  ElementType element = ElementType::kF32;
  int64_t offset = 0;  // In bytes.
  // Other than 0, the floats are split for TF32, and their low parts lie so many bytes after the high ones.
  int64_t tf32_lows = 0;
  int64_t shared_bytes = 0;          // Other than 0, it is shared, and this is the size of its buffer.
  std::optional<ImageFormat> image;  // It is a texture of its own, and no part of the block.
};

struct ConstantBlock {
  std::vector<PackedConstant> constants;
  int64_t bytes = 0;

  // Leaves the constant `extent` bytes: at the end of the block, unless it is shared.
  void add(const FusionGroup& group, PackedConstant constant, int64_t extent);
  // Adds, in row-major order, each of the group's constants that is neither in the block yet nor a scalar. Shared ones
  // have the element type of their location.
  void add_the_rest(const FusionGroup& group, const std::function<ElementType(TensorId)>& element_of);
};

Packing row_major(const Shape& shape);

// All of the group's constants, each in its own type unless it is shared.
ConstantBlock row_major_constants(const FusionGroup& group);

// The whole buffer of a shared constant, deferred.
Bytes shared_contents(const FusionGroup& group, const PackedConstant& constant);

// `memory` is the block, or the constant's image. It begins as zeros.
void pack_constant(const FusionGroup& group, const PackedConstant& constant, std::byte* memory);

}  // namespace litefuse::compiler

#pragma once

#include <cstddef>
#include <optional>

#include "litert/model/model.h"

namespace litefuse::lowering {

// What lowering knows of a value.
struct Operand {
  ElementType type = ElementType::kF32;
  Shape shape;
  std::optional<Bytes> constant;  // Always set for an empty tensor.
  // For a constant that the file holds compressed. How it is unpacked depends on the op that reads it.
  const model::Tensor* stored = nullptr;

  size_t bytes() const { return element_count(shape) * byte_size(type); }
};

// Of a tensor that is computed at run time.
Operand unknown_operand(ElementType type, const Shape& shape);
// Of a constant or an empty tensor of the file. Throws an InputError for any other.
Operand constant_operand(const model::Subgraph& subgraph, int tensor);

}  // namespace litefuse::lowering

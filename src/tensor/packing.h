#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tensor/bytes.h"
#include "tensor/element_type.h"
#include "tensor/shape.h"

namespace litefuse {

// One axis of a packed array: each of its `extent` indices moves `step` further along the tensor's `axis`.
struct PackedAxis {
  size_t axis = 0;
  int64_t step = 1;
  int64_t extent = 1;
};

// A part of a tensor, in the order in which a kernel reads it. Positions outside the tensor hold zero.
struct Packing {
  std::vector<int64_t> origin;
  std::vector<PackedAxis> digits;  // Outermost first.

  int64_t element_count() const;
};

// The tensor has elements of `type`, except that floats become float16.
void pack(const Bytes& tensor, const Shape& shape, const Packing& packing, ElementType type, std::byte* out);

// What `pack` would write, deferred.
Bytes packed(const Bytes& tensor, const Shape& shape, const Packing& packing, ElementType type);

}  // namespace litefuse

#pragma once

#include "graph/graph.h"

namespace litefuse {

// A model with more weights than this shares all its large ones. Common vision models lie below.
constexpr int64_t kLargeModelWeights = int64_t{1} << 25;

// Whether weights of this shape are large enough to be shared between programs, and to stay in their stored type.
inline bool is_large_weights(WeightSharing sharing, const Shape& shape) {
  const int64_t count = element_count(shape);
  const bool counts = sharing == WeightSharing::kAllLarge || (sharing == WeightSharing::kMatrices && shape.size() == 2);
  return count >= int64_t{1} << (counts ? 16 : 22);
}

}  // namespace litefuse

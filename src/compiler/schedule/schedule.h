#pragma once

#include <compare>
#include <cstdint>

#include "tensor/shape.h"

namespace litefuse::compiler {

// Where weights are read, unless groups copy them to shared memory.
enum class WeightMemory : uint8_t { kBuffer, kConstantSpace, kTexture };

// How many output pixels a thread of a contraction takes.
enum class Blocking : uint8_t { kCheapest, kOne, kSeveral };

// The free choices in making a kernel of a group. All else follows from them.
struct Schedule {
  Shape tile;  // Of the group's result.
  int threads = 256;
  bool matrix = false;
  bool share_inputs = false;
  bool share_weights = false;
  bool persistent = false;  // Groups stay for many tiles, and keep their weights.
  WeightMemory weight_memory = WeightMemory::kBuffer;
  Blocking blocking = Blocking::kCheapest;
  // Other than 0, it shakes the costs by which each stage divides its work among threads.
  uint64_t variation = 0;
  // Other than 0, the group is one product whose operands stream through so many slots of shared memory. `tile` is then
  // its rows and columns, and of the fields above only `threads` and `persistent` matter.
  int slots = 0;
  int split = 1;  // Groups of a cluster that share the depth of such a product.

  auto operator<=>(const Schedule&) const = default;
};

// A factor between 1 and `spread` that is fixed by the two numbers; 1 for variation 0.
double noise(uint64_t variation, uint64_t choice, double spread);

}  // namespace litefuse::compiler

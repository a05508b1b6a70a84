#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/variant.h"
#include "target/target.h"

namespace litefuse {

enum class Precision : uint8_t { kF32, kF32F16, kF16 };

// The caller binds one buffer to an output and an input of the same type and size, as for a KV cache. An UpdateSlice
// from the one to the other then writes only its slice. Any other output is right too, at the cost of a copy.
struct Alias {
  int output = 0;
  int input = 0;
  bool fp16 = false;  // The buffer holds its floats as fp16. Only in the half modes.
};

struct CompileOptions {
  Precision precision = Precision::kF32;
  std::optional<Storage> storage;  // For intermediate tensors, in place of the target's favourite.
  std::optional<Variant> variant;  // Forced wherever it applies.
  // Inputs and outputs pass through the storage too, by copies of their own. So even a single op reads and writes it.
  bool stores_io_too = false;
  // 0 takes the cost model's choices. Any other value draws valid fusions and tiles at random, for tests.
  uint64_t shuffle_seed = 0;
  std::vector<Alias> aliases;
};

}  // namespace litefuse

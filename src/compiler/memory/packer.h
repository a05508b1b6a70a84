#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace litefuse::compiler {

// Bytes that are in use from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct PackedBlocks {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Lets blocks that are never in use together share bytes. Offsets are multiples of `alignment`.
PackedBlocks pack_blocks(std::span<const Lifetime> blocks, int64_t alignment);

// First fit in the given order: each block takes the lowest free offset.
PackedBlocks pack_blocks_in_order(std::span<const Lifetime> blocks, std::span<const size_t> order, int64_t alignment);

}  // namespace litefuse::compiler

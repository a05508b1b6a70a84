#include "compiler/memory/packer.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"

namespace litefuse::compiler {

PackedBlocks pack_blocks_in_order(std::span<const Lifetime> blocks, std::span<const size_t> order, int64_t alignment) {
  PackedBlocks packed{.offsets = std::vector<int64_t>(blocks.size())};
  std::vector<size_t> placed;  // By offset.
  placed.reserve(blocks.size());
  for (const size_t i : order) {
    const int64_t bytes = round_up(blocks[i].bytes, alignment);
    int64_t offset = 0;
    for (const size_t other : placed) {
      if (blocks[other].last < blocks[i].first || blocks[other].first > blocks[i].last) continue;
      if (packed.offsets[other] >= offset + bytes) break;
      offset = std::max(offset, round_up(packed.offsets[other] + blocks[other].bytes, alignment));
    }
    packed.offsets[i] = offset;
    packed.bytes = std::max(packed.bytes, offset + bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [&](size_t b) { return packed.offsets[b]; }), i);
  }
  return packed;
}

PackedBlocks pack_blocks(std::span<const Lifetime> blocks, int64_t alignment) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-blocks[i].bytes, i); });
  return pack_blocks_in_order(blocks, order, alignment);
}

}  // namespace litefuse::compiler

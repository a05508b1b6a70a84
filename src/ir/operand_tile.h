#pragma once

#include <cstdint>

// The operands of kWgmma, as Hopper's wgmma reads them from shared memory. Both are rows of 64 halves along the
// depth, that is eight vectors, and begin at a multiple of 1,024 bytes.
// Left: 64 rows, one after another. Vector v of row r lies at place v ^ (r % 8) of its row.
// Right: one row for each column of the product, in the order [row / 8][vector][row % 8].
namespace litefuse::ir {

constexpr int64_t kOperandTileRows = 64;
constexpr int64_t kOperandTileK = 64;
constexpr int64_t kOperandTileVectors = 8;
constexpr int64_t kWarpgroupThreads = 128;
constexpr int64_t kMbarrierBytes = 8;

}  // namespace litefuse::ir

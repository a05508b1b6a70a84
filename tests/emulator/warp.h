#pragma once

#include <array>
#include <cstddef>

#include "emulator/faults.h"

// What the lanes of a warp compute together, in PTX's layouts. The words are those that WarpOp lists.
namespace litefuse::emulator {

constexpr int kWarpSize = 32;
using LaneWords = std::array<unsigned*, kWarpSize>;

void shuffle_xor(const LaneWords& lanes);
// Lane 8 * m + r has named row r of matrix m, which is `rows[8 * m + r]`.
void load_matrices(const LaneWords& lanes, const std::array<const std::byte*, kWarpSize>& rows, int count,
                   bool transposed);
// mma.m16n8k8 or mma.m16n8k16, as `depth` says.
void multiply_matrices(const LaneWords& lanes, int depth, MmaSums sums);
// Of 8x8 matrices, of which lane i holds elements 2 * i and the next, counted by rows.
void multiply_bytes(const LaneWords& lanes);
void multiply_rows(const LaneWords& lanes);
bool lanes_agree(const LaneWords& lanes);

}  // namespace litefuse::emulator

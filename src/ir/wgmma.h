#pragma once

#include <cstdint>

// The operands of kWgmma, as Hopper reads them from shared memory. A tile has rows of 128 bytes, that is eight
// 16-byte vectors, and begins at a multiple of 1,024 bytes. In a swizzled tile, vector v of row r lies at position
// v ^ (r % 8) of its row. A left tile is swizzled, and has 64 rows along M.
namespace litefuse::ir {

constexpr int kWarpgroupThreads = 128;
constexpr int64_t kWgmmaRows = 64;
constexpr int64_t kMaxWgmmaColumns = 256;
constexpr int64_t kWgmmaStepBytes = 32;  // Along K, for one instruction.
constexpr int64_t kMaxWgmmaSteps = 4;
constexpr int64_t kSwizzleBytes = 128;
constexpr int64_t kSwizzleRows = 8;
constexpr int64_t kMbarrierBytes = 8;

enum class RightLayout : uint8_t {
  kSwizzled,      // A row for each column of the result.
  kTransposed,    // Swizzled, with a row for each index along K, and up to 64 columns. For fp16 only.
  kCoreMatrices,  // A row for each column of the result, in the order [row / 8][vector][row % 8].
};

enum class WgmmaInput : uint8_t { kFp16, kTf32, kInt8 };  // The last is uint8 times int8, with int32 sums.

struct WgmmaForm {
  RightLayout right = RightLayout::kSwizzled;
  uint8_t steps = kMaxWgmmaSteps;
  bool overwrites = false;         // The accumulators are not read.
  bool left_in_registers = false;  // As a fragment for each step.
  WgmmaInput input = WgmmaInput::kFp16;

  // As the `integer` of an instruction.
  constexpr int encode() const {
    return steps * 64 + static_cast<int>(input) * 16 + (left_in_registers ? 8 : 0) + (overwrites ? 4 : 0) +
           static_cast<int>(right);
  }
  static constexpr WgmmaForm decode(int64_t code) {
    return {static_cast<RightLayout>(code % 4), static_cast<uint8_t>(code / 64), (code & 4) != 0, (code & 8) != 0,
            static_cast<WgmmaInput>(code / 16 % 4)};
  }
};

}  // namespace litefuse::ir

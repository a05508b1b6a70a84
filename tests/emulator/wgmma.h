#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "emulator/warp.h"
#include "ir/wgmma.h"

// One warp's share of a wgmma; see src/ir/wgmma.h.
namespace litefuse::emulator {

class Wgmma {
 public:
  // `operands` are each lane's, as Services::start_wgmma lists them. `left` has the warp's 16 rows, or nothing.
  Wgmma(const ir::WgmmaForm& form, int fragments, const std::array<void* const*, kWarpSize>& operands,
        std::span<const std::byte> left, std::span<const std::byte> right);

  static int64_t right_bytes(const ir::WgmmaForm& form, int fragments);

  // Updates the accumulators. The tiles may be read at any time until then, so one that has changed gives NaN.
  void finish() const;

 private:
  void read_left_fragments(const std::array<void* const*, kWarpSize>& operands);

  ir::WgmmaForm form_;
  int fragments_;
  std::vector<float> left_;  // 16 rows.
  std::array<std::span<const std::byte>, 2> tiles_;
  std::array<std::vector<std::byte>, 2> tiles_at_start_;
  std::array<std::vector<float*>, kWarpSize> accumulators_;
};

}  // namespace litefuse::emulator

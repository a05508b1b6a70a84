#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace litefuse::kernels {

// Stored tuning results hold these numbers.
enum class MmaKind : uint8_t {
  kWgmma,        // Hopper, on fp16.
  kWgmmaTf32x3,  // Hopper, on floats that are split in two TF32 parts each. It is as accurate as kSimt.
  kMmaSync,      // From Turing on.
  kCooperative,  // Vulkan's cooperative matrices and Metal's simdgroup matrices.
  kSimt,         // FMA by plain threads.
};

constexpr std::string_view name(MmaKind kind) {
  return std::array{"wgmma", "wgmma 3xTF32", "mma.sync", "cooperative matrices", "FMA"}.at(static_cast<size_t>(kind));
}

constexpr bool is_wgmma(MmaKind kind) { return kind == MmaKind::kWgmma || kind == MmaKind::kWgmmaTf32x3; }

}  // namespace litefuse::kernels

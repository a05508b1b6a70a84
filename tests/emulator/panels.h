#pragma once

#include <cstddef>
#include <vector>

// One thread's share of a wgmma; see src/ir/operand_tile.h.
namespace litefuse::emulator {

struct Wgmma {
  const std::byte* left = nullptr;
  const std::byte* right = nullptr;
  std::vector<void*> sums;  // Each is four floats.
  std::vector<float> first_reading;
};

std::vector<float> multiply_operand_tiles(const Wgmma& product, unsigned thread);

// Adds the product to the sums, or NaN if the panels now give another than `first_reading`.
void finish_product(const Wgmma& product, unsigned thread);

}  // namespace litefuse::emulator

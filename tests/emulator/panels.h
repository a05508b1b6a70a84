#pragma once

#include <cstddef>
#include <vector>

// One thread's share of a wgmma; see src/ir/panel.h.
namespace litefuse::emulator {

struct PanelProduct {
  const std::byte* left = nullptr;
  const std::byte* right = nullptr;
  std::vector<void*> sums;  // Each is four floats.
  std::vector<float> first_reading;
};

std::vector<float> multiply_panels(const PanelProduct& product, unsigned thread);

// Adds the product to the sums, or NaN if the panels now give another than `first_reading`.
void finish_product(const PanelProduct& product, unsigned thread);

}  // namespace litefuse::emulator

#pragma once

#include <algorithm>

namespace litefuse::host {

struct Box {
  float top = 0;
  float left = 0;
  float bottom = 0;
  float right = 0;

  float area() const { return (bottom - top) * (right - left); }
};

// Intersection over union. A box without area overlaps nothing.
inline float overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
  const float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  const float common = height * width;
  return common / (a.area() + b.area() - common);
}

}  // namespace litefuse::host

#include "kernels/depthwise.h"

namespace litefuse::kernels {

Contraction depthwise_convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t channels) {
  const int64_t multiplier = filter.front() / channels;
  const auto factors = [=](const Coords& output, const Coords& tap, const Index& k) {
    Factors at{under_tap(window, output, tap), output};
    for (size_t i = 0; i < window.size(); ++i) at.right[i + 1] = tap[i];
    at.left.back() = output.back() / multiplier + k;
    at.right.front() = output.back();
    at.right.back() = k;
    return at;
  };
  return {Shape(filter.begin() + 1, filter.end() - 1), 1, factors};
}

}  // namespace litefuse::kernels

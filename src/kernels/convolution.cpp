#include "kernels/convolution.h"

#include "base/arithmetic.h"
#include "kernels/depthwise.h"

namespace litefuse::kernels {

Contraction convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t groups) {
  if (groups > 1 && filter.back() == 1) return depthwise_convolution(filter, window, groups);
  const int64_t group_outputs = filter.front() / groups;
  const int64_t group_inputs = filter.back();
  const auto factors = [=](const Coords& output, const Coords& tap, const Index& k) {
    Factors at{under_tap(window, output, tap), output};
    for (size_t i = 0; i < window.size(); ++i) at.right[i + 1] = tap[i];
    at.left.back() = groups == 1 ? k : output.back() / group_outputs * group_inputs + k;
    at.right.front() = output.back();
    at.right.back() = k;
    return at;
  };
  return {Shape(filter.begin() + 1, filter.end() - 1), group_inputs, factors};
}

Contraction transposed_convolution(const Shape& filter, const std::vector<WindowAxis>& window) {
  // Without dilation, only every stride-th tap reaches a given output, so the others are not visited.
  Shape taps;
  for (const WindowAxis& axis : window)
    taps.push_back(axis.dilation == 1 ? ceil_div(axis.size, axis.stride) : axis.size);
  const auto factors = [=](const Coords& output, const Coords& tap, const Index& k) {
    Factors at{output, output};
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const Index position = output[i + 1] + axis.pad_before;
      if (axis.dilation == 1) {
        at.left[i + 1] = position / axis.stride - tap[i];
        at.right[i + 1] = position % axis.stride + tap[i] * axis.stride;
        at.counts = at.counts && at.right[i + 1] < axis.size;
      } else {
        const Index start = position - tap[i] * axis.dilation;
        at.left[i + 1] = start / axis.stride;
        at.right[i + 1] = tap[i];
        at.counts = at.counts && start % axis.stride < 1;
      }
    }
    at.left.back() = at.right.back() = k;
    at.right.front() = output.back();
    return at;
  };
  return {taps, filter.back(), factors};
}

}  // namespace litefuse::kernels

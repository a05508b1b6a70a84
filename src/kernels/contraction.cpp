#include "kernels/contraction.h"

#include "base/arithmetic.h"
#include "kernels/access/views.h"

namespace litefuse::kernels {

Contraction convolution(const Shape& filter, const std::vector<WindowAxis>& window, int64_t groups) {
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

Contraction matmul(const Shape& left, const Shape& right, bool transpose_right) {
  const auto factors = [=](const Coords& output, const Coords&, const Index& k) {
    Factors at{broadcast_coords(output, left), broadcast_coords(output, right)};
    at.left[left.size() - 2] = output[output.size() - 2];
    at.left.back() = k;
    at.right[right.size() - (transpose_right ? 1 : 2)] = k;
    at.right[right.size() - (transpose_right ? 2 : 1)] = output.back();
    return at;
  };
  return {{}, left.back(), factors};
}

Accumulation sum_of_products(const Contraction& contraction, const Source& left, const Source& right) {
  const auto step = [=](const Value& total, const Coords& output, const Coords& tap, const Index& k) {
    const Factors at = contraction.factors(output, tap, k);
    // A matmul needs no guard: only discarded outputs read outside the left tensor.
    const Value value = contraction.window.empty() ? left.at(at.left) : read_or(left, at.left, 0);
    return select(at.counts, fma(value, right.at(at.right), total), total);
  };
  return {.window = contraction.window, .depth = contraction.depth, .step = step};
}

}  // namespace litefuse::kernels

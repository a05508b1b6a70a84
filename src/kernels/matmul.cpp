#include "kernels/matmul.h"

#include "kernels/access/views.h"

namespace litefuse::kernels {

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

}  // namespace litefuse::kernels

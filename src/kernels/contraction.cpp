#include "kernels/contraction.h"

namespace litefuse::kernels {

Accumulation sum_of_products(const Contraction& contraction, const Source& left, const Source& right) {
  const auto step = [=](const Value& total, const Coords& output, const Coords& tap, const Index& k) {
    const Factors at = contraction.factors(output, tap, k);
    // A matmul needs no guard: only discarded outputs read outside the left tensor.
    const Value value = contraction.window.empty() ? left.at(at.left) : read_or(left, at.left, 0);
    return select(at.counts, fma(value, right.at(at.right), total), total);
  };
  return {.window = contraction.window, .k_extent = contraction.k_extent, .step = step};
}

}  // namespace litefuse::kernels

#include "kernels/gemm/row_moments.h"

#include "kernels/gemm/fragments.h"

namespace litefuse::kernels {
namespace {

constexpr int kLanesInRow = 4;

}  // namespace

RowMoments::RowMoments(KernelBuilder& k, const RowNorm& norm)
    : k_(k), norm_(norm), sums_{k.variable(0.0F), k.variable(0.0F)}, squares_{k.variable(0.0F), k.variable(0.0F)} {}

void RowMoments::add(const OperandTile& left) const {
  const int64_t share = left.format.k / kLanesInRow;
  const Index first = k_.thread_id() % kLanesInRow * share;
  for (const int half : {0, 1}) {
    Value sum = k_.read(sums_.at(half));
    Value squares = k_.read(squares_.at(half));
    for (int64_t i = 0; i < share; ++i) {
      const Value x = k_.load(left.memory, left.address(row_of_element(k_, int64_t{2} * half), first + i));
      sum = sum + x;
      squares = fma(x, x, squares);
    }
    if (norm_.centers) k_.assign(sums_.at(half), sum);
    k_.assign(squares_.at(half), squares);
  }
}

Value RowMoments::mean_of(const Value& variable, int64_t k_extent) const {
  Value total = k_.read(variable);
  for (int mask = 1; mask < kLanesInRow; mask *= 2) total = total + k_.shuffle_xor(total, mask);
  return total * (1 / static_cast<float>(k_extent));
}

void RowMoments::scale(Values& elements, int64_t k_extent) const {
  for (const size_t half : {0, 1}) {
    Value variance = mean_of(squares_.at(half), k_extent);
    if (norm_.centers) {
      const Value mean = mean_of(sums_.at(half), k_extent);
      variance = max(fma(apply(ir::Op::kNeg, {mean}), mean, variance), 0.0F);
    }
    const Value factor = apply(ir::Op::kRsqrt, {variance + norm_.epsilon});
    for (size_t i = 0; i < elements.size(); ++i) {
      if (i / 2 % 2 == half) elements[i] = elements[i] * factor;
    }
  }
}

}  // namespace litefuse::kernels

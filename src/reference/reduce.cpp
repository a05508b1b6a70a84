#include <cmath>
#include <limits>

#include "base/error.h"
#include "reference/kernels.h"

namespace litefuse::reference {
namespace {

// Calls `visit(from, to)` with the offset of each input element and that of the output element that it goes into.
template <typename Visit>
void walk_reduction(const Call& call, const Visit& visit) {
  walk(call.shapes[0], dense_strides(call.shapes[0]), broadcast_strides(call.output, call.output.size()), visit);
}

template <typename T>
Bytes reduce_integers(Reduction reduction, const Call& call) {
  const auto fold = [&](Function function, T identity) {
    const T* input = call.values[0].as<T>().data();
    std::vector<T> result(element_count(call.output), identity);
    walk_reduction(call, [&](int64_t from, int64_t to) {
      result[to] = static_cast<T>(apply_to_integers(function, result[to], input[from]));
    });
    return Bytes::of(std::move(result));
  };
  switch (reduction) {
    case Reduction::kSum: return fold(Function::kAdd, 0);
    case Reduction::kProduct: return fold(Function::kMul, 1);
    case Reduction::kMax: return fold(Function::kMax, std::numeric_limits<T>::min());
    case Reduction::kMin: return fold(Function::kMin, std::numeric_limits<T>::max());
    default: reject("the mean of integers is not supported");
  }
}

}  // namespace

Accumulator::Accumulator(Reduction reduction) : reduction_(reduction) {
  if (reduction == Reduction::kProduct) value_ = 1;
  if (reduction == Reduction::kMax) value_ = -std::numeric_limits<double>::infinity();
  if (reduction == Reduction::kMin) value_ = std::numeric_limits<double>::infinity();
}

void Accumulator::add(double value) {
  ++count_;
  switch (reduction_) {
    case Reduction::kSum:
    case Reduction::kMean: value_ += value; break;
    case Reduction::kMax: value_ = std::isnan(value) ? value : std::max(value_, value); break;
    case Reduction::kMin: value_ = std::isnan(value) ? value : std::min(value_, value); break;
    case Reduction::kProduct: value_ *= value; break;
  }
}

float Accumulator::result() const {
  return static_cast<float>(reduction_ == Reduction::kMean ? value_ / static_cast<double>(count_) : value_);
}

Bytes compute(const op::Reduce& op, const Call& call) {
  if (call.type == ElementType::kI32) return reduce_integers<int32_t>(op.reduction, call);
  if (call.type == ElementType::kI64) return reduce_integers<int64_t>(op.reduction, call);
  const float* input = call.floats(0);
  std::vector<Accumulator> totals(element_count(call.output), Accumulator(op.reduction));
  walk_reduction(call, [&](int64_t from, int64_t to) { totals[to].add(input[from]); });
  std::vector<float> result(totals.size());
  std::transform(totals.begin(), totals.end(), result.begin(), [](const Accumulator& total) { return total.result(); });
  return Bytes::of(std::move(result));
}

}  // namespace litefuse::reference

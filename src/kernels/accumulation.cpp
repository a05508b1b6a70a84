#include "kernels/accumulation.h"

#include <cmath>
#include <limits>

namespace litefuse::kernels {

float identity(Reduction reduction) {
  switch (reduction) {
    case Reduction::kMax: return -std::numeric_limits<float>::infinity();
    case Reduction::kMin: return std::numeric_limits<float>::infinity();
    case Reduction::kProduct: return 1;
    default: return 0;
  }
}

Value identity(Reduction reduction, ElementType type) {
  const float neutral = identity(reduction);
  if (is_float(type) || std::isfinite(neutral)) return Value::of(type, neutral);
  const Value lowest = Value::of(type, -std::ldexp(1.0, static_cast<int>(8 * byte_size(type) - 1)));
  return neutral < 0 ? lowest : apply(ir::Op::kXor, {lowest, Value::of(type, -1)});
}

Value combine(Reduction reduction, const Value& a, const Value& b) {
  switch (reduction) {
    case Reduction::kMax: return max(a, b);
    case Reduction::kMin: return min(a, b);
    case Reduction::kProduct: return a * b;
    default: return a + b;
  }
}

Source unrolled(const Accumulation& accumulation, const Shape& shape) {
  return {shape, [accumulation](const Coords& at) {
            Value total = identity(accumulation.reduction);
            for (int64_t i = 0; i < accumulation.k_extent; ++i) total = accumulation.step(total, at, {}, i);
            return accumulation.finish(total, at);
          }};
}

}  // namespace litefuse::kernels

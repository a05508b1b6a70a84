#include "kernels/accumulation.h"

#include <cmath>
#include <limits>

namespace litefuse::kernels {
namespace {

// How many taps of the window at `output` lie inside the image.
Value taps_inside(const WindowAxis& axis, const Index& output, int64_t input) {
  const Index first = output * axis.stride - axis.pad_before;
  const Index begin = clamp((Index(axis.dilation - 1) - first) / axis.dilation, 0, axis.size);
  const Index end = clamp((Index(input + axis.dilation - 1) - first) / axis.dilation, 0, axis.size);
  return cast((end - begin).value(), ElementType::kF32);
}

}  // namespace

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

Accumulation reduce_axes(const Source& input, Reduction reduction, const std::vector<int64_t>& axes, ElementType type) {
  Shape reduced;
  for (const int64_t axis : axes) reduced.push_back(input.shape[axis]);
  Accumulation result{.reduction = reduction, .depth = element_count(reduced), .type = type};
  result.step = [=](const Value& total, const Coords& output, const Coords&, const Index& k) {
    Coords at = output;
    const Coords position = unflatten(k, reduced);
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = position[i];
    return combine(reduction, total, input.at(at));
  };
  if (reduction == Reduction::kMean) {
    const float share = 1 / static_cast<float>(result.depth);
    result.finish = [share](const Value& total, const Coords&) { return total * share; };
  }
  return result;
}

Accumulation pool(const Source& input, Reduction reduction, const std::vector<WindowAxis>& window) {
  Shape size;
  for (const WindowAxis& axis : window) size.push_back(axis.size);
  Accumulation result{.reduction = reduction, .depth = element_count(size)};
  result.step = [=](const Value& total, const Coords& output, const Coords&, const Index& k) {
    const Coords at = under_tap(window, output, unflatten(k, size));
    return combine(reduction, total, read_or(input, at, identity(reduction)));
  };
  if (reduction == Reduction::kMean) {
    result.finish = [window, shape = input.shape](const Value& total, const Coords& output) {
      Value count = 1.0F;
      for (size_t i = 0; i < window.size(); ++i) {
        const bool padded = window[i].pad_before > 0 || window[i].pad_after > 0;
        count = count * (padded ? taps_inside(window[i], output[i + 1], shape[i + 1])
                                : Value(static_cast<float>(window[i].size)));
      }
      return total * (1.0F / count);
    };
  }
  return result;
}

Source unrolled(const Accumulation& accumulation, const Shape& shape) {
  return {shape, [accumulation](const Coords& at) {
            Value total = identity(accumulation.reduction);
            for (int64_t i = 0; i < accumulation.depth; ++i) total = accumulation.step(total, at, {}, i);
            return accumulation.finish(total, at);
          }};
}

}  // namespace litefuse::kernels

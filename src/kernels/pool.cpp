#include "kernels/pool.h"

#include "kernels/convolution.h"

namespace litefuse::kernels {
namespace {

// How many taps of the window at `output` lie inside the image.
Value taps_inside(const WindowAxis& axis, const Index& output, int64_t input) {
  const Index first = output * axis.stride - axis.pad_before;
  const Index begin = clamp((Index(axis.dilation - 1) - first) / axis.dilation, 0, axis.size);
  const Index end = clamp((Index(input + axis.dilation - 1) - first) / axis.dilation, 0, axis.size);
  return cast((end - begin).value(), ElementType::kF32);
}

Shape sizes_of(const std::vector<WindowAxis>& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  return sizes;
}

}  // namespace

Accumulation pool(const Source& input, Reduction reduction, const std::vector<WindowAxis>& window) {
  const Shape size = sizes_of(window);
  Accumulation result{.reduction = reduction, .k_extent = element_count(size)};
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

Source index_of_maximum(const Source& image, const Shape& shape, const std::vector<WindowAxis>& window,
                        ElementType type) {
  return {shape, [=, sizes = sizes_of(window)](const Coords& output) {
            Value best = identity(Reduction::kMax);
            Value index = Value::integer(0);
            for (int64_t tap = 0; tap < element_count(sizes); ++tap) {
              const Value value =
                  read_or(image, under_tap(window, output, unflatten(tap, sizes)), identity(Reduction::kMax));
              index = select(best < value, Value::integer(tap), index);
              best = select(best < value, value, best);
            }
            return cast(index, type);
          }};
}

Source unpooled(const Source& values, const Source& indices, const Shape& shape,
                const std::vector<WindowAxis>& window) {
  // Each output looks at the windows that cover it, as a transposed convolution does.
  const Contraction windows = transposed_convolution({1}, window);
  return {shape, [=, sizes = sizes_of(window)](const Coords& output) {
            Value result = 0.0F;
            for (int64_t i = element_count(windows.window); i-- > 0;) {
              Factors at = windows.factors(output, unflatten(i, windows.window), 0);
              at.left.back() = output.back();
              const Index tap = flatten(Coords(at.right.begin() + 1, at.right.end() - 1), sizes);
              const Value named = equal(cast(indices.at(at.left), ElementType::kI32), tap.value());
              result = select(at.counts && contains(values.shape, at.left) && named, values.at(at.left), result);
            }
            return result;
          }};
}

}  // namespace litefuse::kernels

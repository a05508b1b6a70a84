#include "kernels/pool_indices.h"

#include "kernels/contraction.h"

namespace litefuse::kernels {
namespace {

Shape sizes_of(const std::vector<WindowAxis>& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  return sizes;
}

}  // namespace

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

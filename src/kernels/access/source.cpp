#include "kernels/access/source.h"

namespace litefuse::kernels {

Value contains(const Shape& shape, const Coords& at) {
  Value inside = Value::boolean(true);
  for (size_t axis = 0; axis < shape.size(); ++axis) inside = inside && within(at[axis], 0, shape[axis]);
  return inside;
}

Value read_or(const Source& source, const Coords& at, double fill) {
  if (source.zero_outside && fill == 0) return source.at(at);
  const Value value = source.at(at);
  return select(contains(source.shape, at), value, Value::of(value.type().element, fill));
}

Index flatten(const Coords& at, const Shape& shape) {
  Index index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + at[axis];
  return index;
}

Coords unflatten(const Index& index, const Shape& shape) {
  Coords at(shape.size());
  Index rest = index;
  for (size_t axis = shape.size(); axis-- > 1;) {
    at[axis] = rest % shape[axis];
    rest = rest / shape[axis];
  }
  if (!at.empty()) at[0] = rest;
  return at;
}

Coords add(Coords a, const Coords& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) a[axis] = a[axis] + b[axis];
  return a;
}

Coords under_tap(const std::vector<WindowAxis>& window, Coords output, const Coords& tap) {
  for (size_t i = 0; i < window.size(); ++i) {
    output[i + 1] = output[i + 1] * window[i].stride + tap[i] * window[i].dilation - window[i].pad_before;
  }
  return output;
}

Coords next_lane(Coords at, int64_t lanes) {
  at.back() = at.back() + lanes;
  return at;
}

}  // namespace litefuse::kernels

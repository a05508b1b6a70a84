#include "kernels/access/views.h"

#include <algorithm>

#include "tensor/index_maps.h"

namespace litefuse::kernels {
namespace {

template <typename T>
std::vector<T> part(const std::vector<T>& all, size_t begin, size_t end) {
  return {all.begin() + static_cast<ptrdiff_t>(begin), all.begin() + static_cast<ptrdiff_t>(end)};
}

}  // namespace

Source reshaped(const Source& input, const Shape& shape) {
  return {shape, [input, shape, groups = reshape_groups(input.shape, shape)](const Coords& at) {
            Coords from(input.shape.size());
            for (const auto& [from_begin, from_end, to_begin, to_end] : groups) {
              const Index flat = flatten(part(at, to_begin, to_end), part(shape, to_begin, to_end));
              std::ranges::copy(unflatten(flat, part(input.shape, from_begin, from_end)), &from[from_begin]);
            }
            return input.at(from);
          }};
}

Source transposed(const Source& input, const Shape& shape, const std::vector<int64_t>& order) {
  const auto read = [input, order](const Coords& at) {
    Coords from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[order[axis]] = at[axis];
    return input.at(from);
  };
  return {shape, read, input.zero_outside};
}

Source sliced(const Source& input, const Shape& shape, const std::vector<int64_t>& start,
              const std::vector<int64_t>& step) {
  return {shape, [input, start, step](const Coords& at) {
            Coords from(at.size());
            for (size_t axis = 0; axis < at.size(); ++axis) from[axis] = at[axis] * step[axis] + start[axis];
            return input.at(from);
          }};
}

Source padded(const Source& input, const Shape& shape, const std::vector<int64_t>& before, double fill) {
  const auto read = [input, before, fill](const Coords& at) {
    Coords from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[axis] = at[axis] - before[axis];
    return read_or(input, from, fill);
  };
  return {shape, read, fill == 0};
}

Coords broadcast_coords(const Coords& at, const Shape& shape) {
  Coords from = part(at, at.size() - shape.size(), at.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) from[axis] = 0;
  }
  return from;
}

Source broadcast(const Source& input, const Shape& shape) {
  return {shape, [input](const Coords& at) { return input.at(broadcast_coords(at, input.shape)); }};
}

Source concatenated(const std::vector<Source>& inputs, const Shape& shape, size_t axis) {
  return {shape, [inputs, axis](const Coords& at) {
            Coords from = at;
            Value value = inputs[0].at(from);
            for (size_t i = 1; i < inputs.size(); ++i) {
              from[axis] = from[axis] - inputs[i - 1].shape[axis];
              value = select(from[axis] < 0, value, inputs[i].at(from));
            }
            return value;
          }};
}

Source gathered(const Source& values, const Source& indices, const Shape& shape, size_t axis) {
  return {shape, [values, indices, axis](const Coords& at) {
            const int64_t last = values.shape[axis] - 1;
            const Value index = indices.at(broadcast_coords(at, indices.shape));
            Coords from = broadcast_coords(at, values.shape);
            from[axis] = Index::bounded(min(max(index, Value::integer(0)), Value::integer(last)), 0, last);
            return values.at(from);
          }};
}

Coords update_origin(const Shape& shape, const Shape& update, const Source& start) {
  Coords origin(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t last = shape[axis] - update[axis];
    if (last == 0) continue;
    const Value wanted = start.at({static_cast<int64_t>(axis)});
    origin[axis] = Index::bounded(min(max(wanted, Value::integer(0)), Value::integer(last)), 0, last);
  }
  return origin;
}

Source updated(const Source& tensor, const Source& update, const Source& start) {
  return {tensor.shape, [tensor, update, start](const Coords& at) {
            Coords from = update_origin(tensor.shape, update.shape, start);
            Value inside = Value::boolean(true);
            for (size_t axis = 0; axis < at.size(); ++axis) {
              from[axis] = at[axis] - from[axis];
              if (update.shape[axis] == tensor.shape[axis]) continue;
              inside = inside && within(from[axis], 0, update.shape[axis]);
              // Neighbours along a short axis then share their loads of the update.
              if (update.shape[axis] == 1) from[axis] = 0;
            }
            return select(inside, update.at(from), tensor.at(at));
          }};
}

Source unfolded(const Source& input, const Shape& shape, const WindowAxis& window) {
  return {shape, [input, window](const Coords& at) {
            const int64_t channels = input.shape.back();
            Coords from = at;
            Index& x = from[at.size() - 2];
            x = x * window.stride + at.back() / channels * window.dilation - window.pad_before;
            from.back() = at.back() % channels;
            return read_or(input, from, 0);
          }};
}

}  // namespace litefuse::kernels

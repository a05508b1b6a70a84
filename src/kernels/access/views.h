#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

// Sources that only move elements. Each takes the shape of its result.
namespace litefuse::kernels {

Source reshaped(const Source& input, const Shape& shape);
Source transposed(const Source& input, const Shape& shape, const std::vector<int64_t>& order);
Source sliced(const Source& input, const Shape& shape, const std::vector<int64_t>& start,
              const std::vector<int64_t>& step);
Source padded(const Source& input, const Shape& shape, const std::vector<int64_t>& before, double fill);
Source broadcast(const Source& input, const Shape& shape);
Source concatenated(const std::vector<Source>& inputs, const Shape& shape, size_t axis);
Source unfolded(const Source& input, const Shape& shape, const WindowAxis& window);

// Indices are clamped.
Source gathered(const Source& values, const Source& indices, const Shape& shape, size_t axis);

// Where op::UpdateSlice puts an update in a tensor of `shape`: `start`, clamped so that it fits.
Coords update_origin(const Shape& shape, const Shape& update, const Source& start);
// The tensor with that update in place.
Source updated(const Source& tensor, const Source& update, const Source& start);

// The coordinates in a tensor of `shape` that broadcast to `at`.
Coords broadcast_coords(const Coords& at, const Shape& shape);

}  // namespace litefuse::kernels

#pragma once

#include <cstdint>
#include <span>

#include "graph/ops.h"
#include "tensor/shape.h"

namespace litefuse {

// Bounds on any tensor, far above real models and low enough that index arithmetic cannot overflow.
constexpr size_t kMaxRank = 16;
constexpr int64_t kMaxExtent = INT32_MAX;
constexpr int64_t kMaxElements = int64_t{1} << 36;

// All of these throw an InputError that says what does not fit.

// Checks the bounds above. An extent may be 0.
void check_shape(const Shape& shape);

// Counts a negative axis from the end, and checks it.
int64_t resolve_axis(int64_t axis, int64_t rank);

// As in NumPy.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// The shape of an op's output.
Shape infer_shape(const op::Attributes& attributes, std::span<const Shape> inputs);

}  // namespace litefuse

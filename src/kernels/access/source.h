#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "tensor/operations.h"
#include "tensor/shape.h"

// Sources and sinks: how an algorithm reads and writes tensors without knowing where they are or how they are made.
namespace litefuse::kernels {

using ir::Index;
using ir::KernelBuilder;
using ir::Value;
using ir::Values;

using Coords = std::vector<Index>;

struct Source {
  Shape shape;
  // Safe at any coordinates, but the value outside `shape` is arbitrary unless `zero_outside`.
  std::function<Value(const Coords&)> at;
  bool zero_outside = false;
};

// Stores consecutive elements along the last axis. Some may lie outside the tensor.
using Sink = std::function<void(const Coords& first, std::span<const Value> lanes)>;

// The part of a tensor that one workgroup works on.
struct Box {
  Coords origin;
  Shape extent;
};

Value contains(const Shape& shape, const Coords& at);
Value read_or(const Source& source, const Coords& at, double fill);

Index flatten(const Coords& at, const Shape& shape);
Coords unflatten(const Index& index, const Shape& shape);
Coords add(Coords a, const Coords& b);
// The element of an image that one tap of an output's window reads.
Coords under_tap(const std::vector<WindowAxis>& window, Coords output, const Coords& tap);
Coords next_lane(Coords at, int64_t lanes);

}  // namespace litefuse::kernels

#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

// Each output is a reduction over a window of taps and, for each tap, over K. Threads may split K.
struct Accumulation {
  Reduction reduction = Reduction::kSum;
  Shape window;
  int64_t k_extent = 1;
  // Accumulates one more term into `total`.
  std::function<Value(const Value& total, const Coords& output, const Coords& tap, const Index& k)> step;
  std::function<Value(const Value& total, const Coords& output)> finish = [](const Value& total, const Coords&) {
    return total;
  };
  ElementType type = ElementType::kF32;
};

float identity(Reduction reduction);
Value identity(Reduction reduction, ElementType type);
Value combine(Reduction reduction, const Value& a, const Value& b);

// A short accumulation that has no window, computed in place wherever it is read.
Source unrolled(const Accumulation& accumulation, const Shape& shape);

}  // namespace litefuse::kernels

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/parallel.h"
#include "graph/graph.h"

// What the files of the reference share.
namespace litefuse::reference {

// An op's inputs, and the type and shape of its output.
struct Call {
  std::vector<Shape> shapes;
  std::span<const Bytes> values;
  std::vector<ElementType> types;
  ElementType type;
  Shape output;

  const float* floats(size_t input) const {
    if (types[input] != ElementType::kF32) reject("it takes float32, not {}", name(types[input]));
    return values[input].as<float>().data();
  }
};

Bytes compute(const op::Elementwise& op, const Call& call);
int64_t apply_to_integers(Function function, int64_t x, int64_t y);
Bytes compute(const op::Reduce& op, const Call& call);

Bytes compute(const op::Conv& op, const Call& call);
Bytes compute(const op::TransposedConv& op, const Call& call);
Bytes compute(const op::MatMul& op, const Call& call);
Bytes compute(const op::Pool& op, const Call& call);
Bytes compute(const op::PoolIndex& op, const Call& call);
Bytes compute(const op::Unpool& op, const Call& call);
Bytes compute(const op::WinogradInput& op, const Call& call);
Bytes compute(const op::WinogradOutput& op, const Call& call);
Bytes compute(const op::Resize& op, const Call& call);
Bytes compute(const op::Recurrence& op, const Call& call);

Bytes compute(const op::Reshape& op, const Call& call);
Bytes compute(const op::Transpose& op, const Call& call);
Bytes compute(const op::Slice& op, const Call& call);
Bytes compute(const op::Pad& op, const Call& call);
Bytes compute(const op::Broadcast& op, const Call& call);
Bytes compute(const op::Concat& op, const Call& call);
Bytes compute(const op::Gather& op, const Call& call);
Bytes compute(const op::Unfold& op, const Call& call);
Bytes compute(const op::UpdateSlice& op, const Call& call);

Bytes compute(const op::Dequantize& op, const Call& call);
Bytes compute(const op::Widen& op, const Call& call);

using Strides = std::vector<int64_t>;

// The strides that read a dense tensor of shape `from` as if it were broadcast to `rank` axes.
inline Strides broadcast_strides(const Shape& from, size_t rank) {
  Strides strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - from.size(), 0);
  return strides;
}

// Calls `visit(a, b)` for each index of `shape` in row-major order, with its offsets under two sets of strides.
template <typename Visit>
void walk(const Shape& shape, const Strides& a_strides, const Strides& b_strides, const Visit& visit, size_t axis = 0,
          int64_t a = 0, int64_t b = 0) {
  if (shape.empty()) return visit(a, b);
  if (axis == 0 && element_count(shape) == 0) return;  // The other extents may be huge.
  const int64_t extent = shape[axis];
  const int64_t a_step = a_strides[axis];
  const int64_t b_step = b_strides[axis];
  if (axis + 1 == shape.size()) {
    for (int64_t i = 0; i < extent; ++i) visit(a + i * a_step, b + i * b_step);
  } else {
    for (int64_t i = 0; i < extent; ++i)
      walk(shape, a_strides, b_strides, visit, axis + 1, a + i * a_step, b + i * b_step);
  }
}

// Calls `work(0)` to `work(count - 1)`, on several cores if `cost` operations each make that worthwhile.
template <typename Work>
void for_each_index(int64_t count, int64_t cost, const Work& work) {
  constexpr int64_t kCostOfTask = 1 << 20;
  const int64_t step = ceil_div(kCostOfTask, std::max<int64_t>(cost, 1));
  parallel_for(ceil_div(count, step), [&](size_t task) {
    const int64_t first = static_cast<int64_t>(task) * step;
    for (int64_t index = first; index < std::min(first + step, count); ++index) work(index);
  });
}

// Reduces a sequence of values, in double.
class Accumulator {
 public:
  explicit Accumulator(Reduction reduction);
  void add(double value);
  float result() const;

 private:
  Reduction reduction_;
  double value_ = 0;
  int64_t count_ = 0;
};

}  // namespace litefuse::reference

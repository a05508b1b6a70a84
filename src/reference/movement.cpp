// The ops that move elements without looking at them.
#include <cstring>
#include <utility>

#include "base/error.h"
#include "reference/kernels.h"
#include "tensor/elements.h"

namespace litefuse::reference {
namespace {

// Where the elements of a block lie in a tensor.
struct View {
  Strides strides;
  int64_t start = 0;
};

template <int64_t kSize>
void copy_elements(const Shape& block, const std::byte* source, const View& from, std::byte* target, const View& to) {
  const auto copy = [=](int64_t i, int64_t j) { std::memcpy(target + j * kSize, source + i * kSize, kSize); };
  walk(block, from.strides, to.strides, copy, 0, from.start, to.start);
}

// An op's output, assembled from blocks. It starts as zeros.
class Canvas {
 public:
  explicit Canvas(const Call& call) : size_(byte_size(call.type)), bytes_(element_count(call.output) * size_) {}

  void copy(const Shape& block, const Bytes& source, const View& from, const View& to) {
    switch (size_) {
      case 1: return copy_elements<1>(block, source.data(), from, bytes_.data(), to);
      case 2: return copy_elements<2>(block, source.data(), from, bytes_.data(), to);
      case 4: return copy_elements<4>(block, source.data(), from, bytes_.data(), to);
      default: return copy_elements<8>(block, source.data(), from, bytes_.data(), to);
    }
  }

  Bytes finish() { return Bytes::of(std::move(bytes_)); }

 private:
  int64_t size_;
  std::vector<std::byte> bytes_;
};

Bytes gather(const Call& call, const View& from) {
  Canvas canvas(call);
  canvas.copy(call.output, call.values[0], from, {dense_strides(call.output)});
  return canvas.finish();
}

}  // namespace

Bytes compute(const op::Reshape& /*op*/, const Call& call) { return call.values[0]; }

Bytes compute(const op::Transpose& op, const Call& call) {
  const Strides strides = dense_strides(call.shapes[0]);
  View from;
  for (const int64_t axis : op.order) from.strides.push_back(strides[axis]);
  return gather(call, from);
}

Bytes compute(const op::Slice& op, const Call& call) {
  View from{dense_strides(call.shapes[0])};
  for (size_t axis = 0; axis < op.shape.size(); ++axis) {
    from.start += op.start[axis] * from.strides[axis];
    from.strides[axis] *= op.shape[axis] > 1 ? op.step[axis] : 0;
  }
  return gather(call, from);
}

Bytes compute(const op::Broadcast& op, const Call& call) {
  return gather(call, {broadcast_strides(call.shapes[0], op.shape.size())});
}

Bytes compute(const op::Pad& op, const Call& call) {
  Canvas canvas(call);
  View to{dense_strides(call.output)};
  if (op.value != 0) {
    canvas.copy(call.output, one_element(call.type, op.value), {Strides(call.output.size())}, to);
  }
  for (size_t axis = 0; axis < op.before.size(); ++axis) to.start += op.before[axis] * to.strides[axis];
  canvas.copy(call.shapes[0], call.values[0], {dense_strides(call.shapes[0])}, to);
  return canvas.finish();
}

Bytes compute(const op::Concat& op, const Call& call) {
  Canvas canvas(call);
  View to{dense_strides(call.output)};
  for (size_t i = 0; i < call.shapes.size(); ++i) {
    canvas.copy(call.shapes[i], call.values[i], {dense_strides(call.shapes[i])}, to);
    to.start += call.shapes[i][op.axis] * to.strides[op.axis];
  }
  return canvas.finish();
}

Bytes compute(const op::Gather& op, const Call& call) {
  Strides strides = broadcast_strides(call.shapes[0], call.output.size());
  const int64_t step = std::exchange(strides[op.axis], 0);
  const int64_t size = byte_size(call.type);
  std::vector<std::byte> result(element_count(call.output) * size);
  std::byte* next = result.data();
  walk(call.output, strides, broadcast_strides(call.shapes[1], call.output.size()), [&](int64_t row, int64_t offset) {
    const int64_t index = std::clamp<int64_t>(call.values[1].as<int32_t>()[offset], 0, call.shapes[0][op.axis] - 1);
    next = std::copy_n(call.values[0].data() + (row + index * step) * size, size, next);
  });
  return Bytes::of(std::move(result));
}

Bytes compute(const op::UpdateSlice& /*op*/, const Call& call) {
  Canvas canvas(call);
  View to{dense_strides(call.output)};
  canvas.copy(call.output, call.values[0], to, to);
  for (size_t axis = 0; axis < call.output.size(); ++axis) {
    const int64_t start = call.values[2].as<int32_t>()[axis];
    to.start += std::clamp<int64_t>(start, 0, call.output[axis] - call.shapes[1][axis]) * to.strides[axis];
  }
  canvas.copy(call.shapes[1], call.values[1], {dense_strides(call.shapes[1])}, to);
  return canvas.finish();
}

Bytes compute(const op::Unfold& op, const Call& call) {
  const Shape& input = call.shapes[0];
  const int64_t rows = element_count({input.begin(), input.end() - 2});
  const int64_t width = input[input.size() - 2];
  const int64_t channels = input.back();
  const int64_t windows = call.output[input.size() - 2];
  Canvas canvas(call);
  for (int64_t window = 0; window < windows; ++window) {
    for (int64_t tap = 0; tap < op.window.size; ++tap) {
      const int64_t x = window * op.window.stride + tap * op.window.dilation - op.window.pad_before;
      if (x < 0 || x >= width) continue;
      canvas.copy({rows, channels}, call.values[0], {{width * channels, 1}, x * channels},
                  {{windows * call.output.back(), 1}, (window * op.window.size + tap) * channels});
    }
  }
  return canvas.finish();
}

}  // namespace litefuse::reference

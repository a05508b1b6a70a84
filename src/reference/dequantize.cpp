#include "reference/kernels.h"

namespace litefuse::reference {

Bytes compute(const op::Dequantize& op, const Call& call) {
  const Shape& shape = call.output;
  const Shape blocks = call.shapes.size() > 1 ? call.shapes[1] : Shape(shape.size(), 1);
  const Strides strides = dense_strides(shape);
  const Strides block_strides = dense_strides(blocks);
  const int64_t run = shape.back() / blocks.back();  // Of neighbours that share a scale.
  const std::span<const uint32_t> words = call.values[0].as<uint32_t>();
  std::vector<float> result(element_count(shape));
  for_each_index(std::ssize(result) / run, run, [&](int64_t index) {
    const int64_t first = index * run;
    int64_t block = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      block += first / strides[axis] % shape[axis] / (shape[axis] / blocks[axis]) * block_strides[axis];
    const float scale = call.values.size() > 1 ? call.floats(1)[block] : 1;
    const float zero_point = call.values.size() > 2 ? call.floats(2)[block] : 0;
    for (int64_t i = first; i < first + run; ++i) {
      const int64_t bit = i * op.bits;
      const int32_t code = static_cast<int32_t>(words[bit / 32] << (32 - op.bits - bit % 32)) >> (32 - op.bits);
      result[i] = (static_cast<float>(code) - zero_point) * scale;
    }
  });
  return Bytes::of(std::move(result));
}

Bytes compute(const op::Widen& /*op*/, const Call& call) {
  const std::span<const uint8_t> bytes = call.values[0].as<uint8_t>();
  return Bytes::of(std::vector<float>(bytes.begin(), bytes.end()));
}

}  // namespace litefuse::reference

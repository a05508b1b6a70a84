#include "litert/model/constants.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/half.h"
#include "tensor/elements.h"

namespace litefuse {
namespace {

Bytes dequantize(const model::Tensor& tensor, const std::vector<int64_t>& stored) {
  const model::Quantization& quantization = tensor.quantization;
  const int64_t channels = std::ssize(quantization.scales);
  int64_t run = std::ssize(stored);  // Of consecutive elements that share a scale.
  if (quantization.block_size > 0) {
    if (channels * quantization.block_size != run)
      reject("\"{}\" has {} blocks of {} for {}", tensor.name, channels, quantization.block_size,
             to_string(tensor.shape));
    run = quantization.block_size;
  } else if (channels > 1) {
    const int axis = tensor.shape.size() == 1 ? 0 : quantization.axis;
    if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] != channels) {
      reject("\"{}\" has {} scales for axis {} of {}", tensor.name, channels, axis, to_string(tensor.shape));
    }
    run = dense_strides(tensor.shape)[axis];
  }
  std::vector<float> result(stored.size());
  for (int64_t first = 0; first < std::ssize(stored); first += run) {
    const int64_t channel = first / run % channels;
    const double scale = quantization.scales[channel];
    const auto zero = static_cast<double>(quantization.zero_points[channel]);
    for (int64_t i = first; i < first + run; ++i) {
      result[i] = static_cast<float>((static_cast<double>(stored[i]) - zero) * scale);
    }
  }
  return Bytes::of(std::move(result));
}

}  // namespace

bool is_quantized(const model::Tensor& tensor) {
  const std::vector<float>& scales = tensor.quantization.scales;
  if (!tensor.type || is_float(*tensor.type) || tensor.type == ElementType::kBool || scales.empty()) return false;
  // Old converters gave shapes and axes a scale of zero.
  return byte_size(*tensor.type) < 4 || scales.size() > 1 || scales[0] != 0;
}

bool is_compressed(const model::Tensor& tensor) { return tensor.type == ElementType::kF16 || is_quantized(tensor); }

Bytes decompress(const model::Tensor& tensor, ElementType type, const Bytes& stored) {
  if (type != ElementType::kF16) return dequantize(tensor, to_integers(type, stored));
  const std::span<const uint16_t> fp16 = stored.as<uint16_t>();
  std::vector<float> result(fp16.size());
  std::transform(fp16.begin(), fp16.end(), result.begin(), [](uint16_t half) { return half_to_float(half); });
  return Bytes::of(std::move(result));
}

}  // namespace litefuse

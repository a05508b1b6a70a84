#include "litert/model/constants.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/elements.h"
#include "tensor/fp16.h"

namespace litefuse {
namespace {

// How many consecutive elements share a scale.
int64_t run_length(const model::Tensor& tensor, int64_t count) {
  const model::Quantization& quantization = tensor.quantization;
  if (quantization.block_size > 0) {
    const auto blocks = static_cast<int64_t>(quantization.block_scales.size() / sizeof(float));
    if (blocks * quantization.block_size != count)
      reject("\"{}\" has {} blocks of {} for {}", tensor.name, blocks, quantization.block_size,
             to_string(tensor.shape));
    return quantization.block_size;
  }
  const int64_t channels = std::ssize(quantization.scales);
  if (channels == 1) return count;
  const int axis = tensor.shape.size() == 1 ? 0 : quantization.axis;
  if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] != channels)
    reject("\"{}\" has {} scales for axis {} of {}", tensor.name, channels, axis, to_string(tensor.shape));
  return dense_strides(tensor.shape)[axis];
}

Bytes dequantize(const model::Tensor& tensor, ElementType type, const Bytes& stored) {
  const auto size = static_cast<size_t>(byte_size(type));
  const size_t count = stored.size() / size;
  const auto run = static_cast<size_t>(run_length(tensor, static_cast<int64_t>(count)));
  const Bytes scales = scales_of(tensor.quantization);
  const Bytes zero_points = zero_points_of(tensor.quantization);
  const auto produce = [=](size_t offset, std::span<std::byte> out) {
    const size_t first = offset / sizeof(float);
    const std::vector<int64_t> codes = to_integers(type, stored.part(first * size, out.size() / sizeof(float) * size));
    auto* result = reinterpret_cast<float*>(out.data());
    for (size_t i = 0; i < codes.size();) {
      const size_t channel = (first + i) / run % (scales.size() / sizeof(float));
      const double scale = scales.as<float>()[channel];
      const double zero = zero_points.size() > 0 ? zero_points.as<float>()[channel] : 0;
      for (const size_t end = std::min(i + run - (first + i) % run, codes.size()); i < end; ++i)
        result[i] = static_cast<float>((static_cast<double>(codes[i]) - zero) * scale);
    }
  };
  return Bytes({.name = fmt::format("dequantize {} in runs of {}", name(type), run),
                .sources = {stored, scales, zero_points},
                .size = count * sizeof(float),
                .unit = sizeof(float),
                .produce = produce});
}

}  // namespace

Bytes scales_of(const model::Quantization& quantization) {
  return quantization.block_size > 0 ? quantization.block_scales : Bytes::of(quantization.scales);
}

Bytes zero_points_of(const model::Quantization& quantization) {
  const std::vector<int64_t>& listed = quantization.zero_points;
  if (std::ranges::count(listed, 0) == std::ssize(listed)) return quantization.block_zero_points;
  return Bytes::of(std::vector<float>(listed.begin(), listed.end()));
}

bool is_quantized(const model::Tensor& tensor) {
  const std::vector<float>& scales = tensor.quantization.scales;
  if (!tensor.type || is_float(*tensor.type) || tensor.type == ElementType::kBool) return false;
  if (scales.empty()) return tensor.quantization.block_size > 0;
  // Old converters gave shapes and axes a scale of zero.
  return byte_size(*tensor.type) < 4 || scales.size() > 1 || scales[0] != 0;
}

bool is_compressed(const model::Tensor& tensor) { return tensor.type == ElementType::kF16 || is_quantized(tensor); }

Bytes decompress(const model::Tensor& tensor, ElementType type, const Bytes& stored) {
  return type == ElementType::kF16 ? widen_fp16(stored) : dequantize(tensor, type, stored);
}

}  // namespace litefuse

#include "litert/model/model.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "tensor/elements.h"
#include "tensor/fp16.h"

namespace litefuse::model {

void set_packed_constant(Tensor& tensor, const Bytes& packed) {
  const int bits = tensor.packed_bits;
  const int64_t per_byte = 8 / bits;
  const int64_t count = element_count(tensor.shape);
  if (std::cmp_not_equal(packed.size(), ceil_div(count, per_byte))) {
    reject("int{} {} takes {} bytes, but its buffer has {}", bits, to_string(tensor.shape), ceil_div(count, per_byte),
           packed.size());
  }
  const auto unpack = [packed, bits](size_t offset, std::span<std::byte> out) {
    const std::span<const uint8_t> bytes = packed.as<uint8_t>();
    for (size_t i = 0; i < out.size(); ++i) {
      const size_t bit = (offset + i) * bits;
      out[i] = static_cast<std::byte>(static_cast<int8_t>(bytes[bit / 8] << (8 - bits - bit % 8)) >> (8 - bits));
    }
  };
  tensor.constant = Bytes({.name = fmt::format("unpack_int{}", bits),
                           .sources = {packed},
                           .size = static_cast<size_t>(count),
                           .produce = unpack});
}

Bytes stored_bytes(const Tensor& tensor) {
  const Bytes bytes = tensor.constant.value_or(Bytes());
  return tensor.packed_bits > 0 && bytes.recipe() != nullptr ? bytes.recipe()->sources[0] : bytes;
}

void set_block_quantization(Tensor& tensor, int64_t block_size, const Tensor& scales, const Tensor* zero_points) {
  if (block_size < 1 || tensor.shape.empty() || tensor.shape.back() % block_size != 0)
    reject("the shape {} does not divide into blocks of {}", to_string(tensor.shape), block_size);
  const int64_t blocks = element_count(tensor.shape) / block_size;
  const auto values_of = [&](const Tensor& source, const char* what) {
    if (!source.constant || element_count(source.shape) != blocks) reject("its {} must be {} constants", what, blocks);
    return *source.constant;
  };
  const Bytes stored = values_of(scales, "scales");
  if (scales.type != ElementType::kF16 && scales.type != ElementType::kF32)
    reject("its scales are {} but must be floats", scales.type_name);
  Quantization quantization{.block_size = block_size,
                            .block_scales = scales.type == ElementType::kF16 ? widen_fp16(stored) : stored};
  if (zero_points != nullptr) {
    const std::vector<int64_t> values =
        to_integers(zero_points->type.value_or(ElementType::kF32), values_of(*zero_points, "zero points"));
    if (std::ranges::count(values, 0) != blocks)
      quantization.block_zero_points = Bytes::of(std::vector<float>(values.begin(), values.end()));
  }
  tensor.quantization = std::move(quantization);
}

}  // namespace litefuse::model

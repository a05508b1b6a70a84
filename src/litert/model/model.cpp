#include "litert/model/model.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/half.h"
#include "tensor/elements.h"

namespace litefuse::model {

void set_packed_constant(Tensor& tensor, const Bytes& packed) {
  const int bits = tensor.packed_bits;
  const int64_t per_byte = 8 / bits;
  const int64_t count = element_count(tensor.shape);
  const std::span<const uint8_t> bytes = packed.as<uint8_t>();
  if (std::ssize(bytes) != ceil_div(count, per_byte)) {
    reject("int{} {} takes {} bytes, but its buffer has {}", bits, to_string(tensor.shape), ceil_div(count, per_byte),
           bytes.size());
  }
  std::vector<int8_t> values(bytes.size() * per_byte);
  int8_t* next = values.data();
  for (const uint8_t byte : bytes) {
    for (int above = 8 - bits; above >= 0; above -= bits)
      *next++ = static_cast<int8_t>(static_cast<int8_t>(byte << above) >> (8 - bits));
  }
  values.resize(count);
  tensor.constant = Bytes::of(std::move(values));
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
  Quantization quantization{.block_size = block_size};
  for (int64_t i = 0; i < blocks; ++i) {
    quantization.scales.push_back(scales.type == ElementType::kF16 ? half_to_float(stored.as<uint16_t>()[i])
                                                                   : stored.as<float>()[i]);
  }
  if (zero_points != nullptr) {
    quantization.zero_points =
        to_integers(zero_points->type.value_or(ElementType::kF32), values_of(*zero_points, "zero points"));
  }
  quantization.zero_points.resize(blocks);
  tensor.quantization = std::move(quantization);
}

}  // namespace litefuse::model

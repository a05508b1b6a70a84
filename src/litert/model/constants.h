#pragma once

#include "litert/model/model.h"

// Conversions of constants. All throw an InputError for a type or a value that does not fit.
namespace litefuse {

bool is_quantized(const model::Tensor& tensor);

// Whether the tensor stores real numbers in fewer bits than float32. The graph holds such constants as float32,
// except for ops on quantized activations.
bool is_compressed(const model::Tensor& tensor);

// As float32, for each channel or block. The zero points are empty if they are all 0.
Bytes scales_of(const model::Quantization& quantization);
Bytes zero_points_of(const model::Quantization& quantization);

// The float32 values of a compressed constant, deferred.
Bytes decompress(const model::Tensor& tensor, ElementType type, const Bytes& stored);

}  // namespace litefuse

#pragma once

#include <span>

#include "lower/model.h"
#include "tensor/bytes.h"
#include "tensor/shape.h"
#include "tflite/table.h"

namespace litefuse::tflite {

model::Sparsity read_sparsity(const Table& parameters);

// Expands the stored `values` of a sparse constant.
Bytes densify(const model::Sparsity& sparsity, const Shape& shape, int64_t element_size,
              std::span<const std::byte> values);

}  // namespace litefuse::tflite

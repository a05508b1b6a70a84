#pragma once

#include <span>

#include "litert/model/model.h"
#include "tensor/bytes.h"
#include "tensor/shape.h"

namespace litefuse::tflite {

class FlatBufferReader;
namespace schema {
struct SparsityParameters;
}

model::Sparsity read_sparsity(const schema::SparsityParameters& parameters, FlatBufferReader& reader);

// Expands the stored `values` of a sparse constant.
Bytes densify(const model::Sparsity& sparsity, const Shape& shape, int64_t element_size,
              std::span<const std::byte> values);

}  // namespace litefuse::tflite

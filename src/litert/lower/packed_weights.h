#pragma once

#include <optional>

#include "graph/build/term.h"
#include "litert/model/model.h"

// Large quantized weights stay as the file has them, on the host and on the device, behind an op::Dequantize.
namespace litefuse::lowering {

bool stays_packed(const model::Tensor& tensor, WeightSharing sharing);

// Casts an int8 constant to float32. A large one stays int8 in memory.
Term cast_weights(Term stored);

// The input of this op that its rule can take packed, if any.
std::optional<size_t> packed_input_of(const model::Op& op);

// The floats of those entries of the weights' first axis that int32 `rows` name.
Term unpack_rows(const model::Tensor& weights, Term rows);

Term multiply_packed(Term x, const model::Tensor& weights, const op::MatMul& matmul);

}  // namespace litefuse::lowering

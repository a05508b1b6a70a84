#pragma once

#include <optional>

#include "graph/build/term.h"
#include "litert/model/model.h"

// Large quantized weights of float ops stay integers on the device, and kernels convert them as they read.
namespace litefuse::lowering {

bool stays_packed(const model::Tensor& tensor);

// The input of this op that its rule can take packed, if any.
std::optional<size_t> packed_input_of(const model::Op& op);

// The floats of those entries of the weights' first axis that int32 `rows` name.
Term unpack_rows(const model::Tensor& weights, Term rows);

Term multiply_packed(Term x, const model::Tensor& weights, const op::MatMul& product);

}  // namespace litefuse::lowering

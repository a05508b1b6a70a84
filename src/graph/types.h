#pragma once

#include <span>

#include "graph/ops.h"

namespace litefuse {

// The type of an op's output. Throws an InputError if it does not take inputs of these types.
ElementType infer_type(const op::Attributes& attributes, std::span<const ElementType> inputs);

}  // namespace litefuse

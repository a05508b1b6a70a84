#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

// On values in the register type of `type`, which is an integer or bool. Comparisons give bools.
Value evaluate_on_integers(Function function, const Values& inputs, ElementType type);

// As a C cast would, but the result is in the register type of `to`.
Value convert(const Value& value, ElementType to);

}  // namespace litefuse::kernels

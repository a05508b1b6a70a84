#pragma once

#include "kernels/access/source.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

Source resized(const Source& input, const Shape& shape, const Sampling& sampling);

}  // namespace litefuse::kernels

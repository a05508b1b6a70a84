#pragma once

#include "tensor/bytes.h"

// Deferred conversions between float32 and fp16 elements.
namespace litefuse {

Bytes widen_fp16(const Bytes& fp16);

// Rounds to nearest. Floats that were widened, or joined from such, give their original bytes at no cost.
Bytes narrow_to_fp16(const Bytes& floats);

}  // namespace litefuse

#pragma once

#include <string>
#include <string_view>

#include "litert/model/model.h"
#include "tensor/bytes.h"

namespace litefuse {

// Verifies and reads the contents of a .tflite file, which need not be trusted. Constants share `file`'s memory.
// Throws an InputError that starts with `source` (a path, say) if the bytes are not a sound model.
model::Model read_tflite(const Bytes& file, std::string_view source);

// The name of LiteRT's builtin operator with this code, as in "CONV_2D".
std::string builtin_op_name(int code);

}  // namespace litefuse

#pragma once

#include <string>

#include "litefuse/litefuse.h"
#include "tensor/element_type.h"

// What the command and the delegate need beyond the public headers, since they share types with the library.
namespace litefuse {

namespace model {
struct Model;
}

// For ops that came from elsewhere than a file. `source` is what errors call them.
Model make_model(model::Model&& model, std::string source);

// A complex number, a bfloat16 or a wide unsigned integer is the signed integer that has its bytes.
ElementType element_type(DataType type);

}  // namespace litefuse

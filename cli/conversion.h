#pragma once

#include "arrays.h"
#include "metadata.h"
#include "picture.h"
#include "runtime/engine.h"

// Each makes the value of one input and resizes that input to fit, or throws an InputError where it would have to
// guess.
namespace litefuse::cli {

Sample convert_array(Engine& engine, size_t input, const Array& array);
// `asked` overrides the model's metadata, unless it is empty.
Sample convert_picture(Engine& engine, size_t input, const Picture& picture, const Scaling& asked);

}  // namespace litefuse::cli

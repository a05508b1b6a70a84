#pragma once

#include "arrays.h"
#include "litefuse/litefuse.h"
#include "metadata.h"
#include "picture.h"

// Each makes the value of one input and resizes that input to fit, or throws an InputError where it would have to
// guess.
namespace litefuse::cli {

std::vector<std::byte> convert_array(Session& session, size_t input, const Array& array);
// `asked` overrides the model's metadata, unless it is empty.
std::vector<std::byte> convert_picture(Session& session, size_t input, const Picture& picture, const Scaling& asked);

}  // namespace litefuse::cli

#pragma once

#include <string>

#include "litefuse/litefuse.h"

namespace litefuse {

// Sets the field of this name, for interfaces that take options as text. Throws an InputError.
void set_option(Options& options, const std::string& key, const std::string& value);

}  // namespace litefuse

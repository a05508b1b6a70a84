#pragma once

#include <string>
#include <string_view>

namespace litefuse::print::wgsl {

// The definitions of the helper functions that this code calls, directly or through others.
std::string helpers_for(std::string_view code);

}  // namespace litefuse::print::wgsl

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "graph/ops.h"

namespace litefuse {

// As in "conv", "max_pool" or "add".
std::string name(const op::Attributes& attributes);

// In the order of Function, and of Reduction.
std::span<const std::string_view> function_names();
std::span<const std::string_view> reduction_names();

}  // namespace litefuse

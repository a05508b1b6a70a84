#pragma once

#include <vector>

#include "ir/kernel.h"

namespace litefuse::print {

// For each result: whether it is a load whose data is still needed after a barrier or the wait for inputs.
std::vector<bool> find_early_loads(const ir::Kernel& kernel);

}  // namespace litefuse::print

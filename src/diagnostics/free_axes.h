#pragma once

#include <vector>

#include "litefuse/diagnostics.h"
#include "runtime/engine.h"

namespace litefuse {

// For the free batch axes, and for the other free axes: whether the extents around the present ones would share
// programs. It compiles nothing.
std::vector<diagnostics::FreeAxes> inspect_free_axes(const Engine& engine);

}  // namespace litefuse

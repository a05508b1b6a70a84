#pragma once

#include <nanobind/nanobind.h>

namespace litefuse {

// The generation engine, as litefuse/lm uses it.
void bind_lm(nanobind::module_& module);

}  // namespace litefuse

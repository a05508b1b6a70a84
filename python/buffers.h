#pragma once

#include <nanobind/nanobind.h>

namespace litefuse {

// Buffers that the caller owns, and the sessions that run on them, as litefuse/compiled_model.py uses them.
void bind_buffers(nanobind::module_& module);

}  // namespace litefuse

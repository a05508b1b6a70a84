#pragma once

#include <nanobind/nanobind.h>

namespace litefuse {

// The part of the plain call that takes and gives CUDA tensors.
void bind_device_call(nanobind::module_& module);

}  // namespace litefuse

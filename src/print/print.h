#pragma once

#include <string>

#include "ir/kernel.h"
#include "target/target.h"

namespace litefuse {

// The kernel in the target's language, complete in itself. Its entry point is `kernel.name`.
// CUDA takes one pointer for each parameter, and `kernel.shared_bytes` of dynamic shared memory.
// SPIR-V is binary. It takes parameter i as binding i of set 0, and workgroups in rows if there are more than 65535.
// WGSL takes them likewise, in group 0, and may need 16 bytes of shared memory beyond `kernel.shared_bytes`.
// Metal numbers its buffers and its textures apart, in order, and takes shared memory as threadgroup memory 0.
// OpenCL takes a buffer and a `ulong` byte offset (`uint` without Target::int64) for each, or an image alone, and
// declares its own local memory.
std::string print_kernel(const ir::Kernel& kernel, const Target& target);

}  // namespace litefuse

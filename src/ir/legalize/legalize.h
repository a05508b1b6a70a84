#pragma once

#include "ir/kernel.h"
#include "target/target.h"

// Rewrites of a finished kernel for what a target lacks, so that printers need no fallbacks.
namespace litefuse::ir {

// Runs those below that the target needs. Throws a RunError if the kernel would pass its limit on loop iterations.
void legalize(Kernel& kernel, const Target& target);

// Each int64 becomes two int32 words, the low one first in memory.
void split_int64(Kernel& kernel);
// A float is rounded to the nearest fp16 value before a conversion, a store or an image write that would truncate it.
void round_halves(Kernel& kernel, const Arithmetic& arithmetic);
// kMin and kMax find NaN by its bits, which a driver that assumes finite floats cannot optimize away.
void keep_nan(Kernel& kernel);

}  // namespace litefuse::ir

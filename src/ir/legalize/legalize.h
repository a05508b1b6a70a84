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
// kMin, kMax and a value's comparison with itself find NaN by its bits, which a driver that assumes finite floats
// cannot optimize away.
void keep_nan(Kernel& kernel);

// The rest make ops of their own, so a printer that spells those runs them itself, in this order.

// A branch around a barrier takes its condition from kBroadcast, if that depends on data.
void broadcast_conditions(Kernel& kernel);
// Float arithmetic reads other arithmetic through kOpaque, so that a driver can neither contract nor regroup the two.
// An op on constants alone does too, and so is left to run time, where an overflow is no error.
void separate_roundings(Kernel& kernel);
// Each parameter, and shared memory, becomes one array of words. Smaller types are packed into them by arithmetic.
void access_words(Kernel& kernel);

}  // namespace litefuse::ir

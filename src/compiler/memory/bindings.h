#pragma once

#include "compiler/program.h"

namespace litefuse::compiler {

// For Target::exclusive_writes. Where a dispatch names a buffer that it writes more than once, as in an update in place
// or in two parts of a concatenation, it gets a kernel with one parameter for them all.
void merge_bindings(Program& program);

}  // namespace litefuse::compiler

#pragma once

#include "ir/kernel.h"
#include "target/target.h"

namespace litefuse::test {

// Rewrites each operation on matrices of the `large` shape as several on the `small` one, which divides it.
void split_matrices(ir::Kernel& kernel, const MmaShape& large, const MmaShape& small);

}  // namespace litefuse::test

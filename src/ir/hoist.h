#pragma once

#include "ir/kernel.h"
#include "ir/node_pool.h"

// A small kernel spends most of its time waiting: for the kernel before it, and then for its inputs. Index arithmetic
// and reads of constants need neither, so they move into those waits.
namespace litefuse::ir {

// A statement of the outermost block. `array` is an Ahead, and `integer` a number of registers.
constexpr Op kHoist = Op::kThreadId;

// Replaces each with pins. Operands are still nodes.
void resolve_hoists(const NodePool& pool, Kernel& kernel);

}  // namespace litefuse::ir

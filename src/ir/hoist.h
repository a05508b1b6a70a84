#pragma once

#include <cstdint>

#include "ir/kernel.h"

// A small kernel spends most of its time waiting: for the kernel before it, and then for its inputs. Index arithmetic
// and reads of constants need neither, so they move into those waits.
namespace litefuse::ir {

class NodePool;

enum class Hoist : uint8_t {
  kFirstIndices,  // The indices up to the next hoist point.
  kGlobal,        // All indices, and constants from global memory.
  kAll,           // And those from shared memory.
};

// A hoist point: a statement of the outermost block. `array` is a Hoist, and `integer` a number of registers.
constexpr Op kHoist = Op::kThreadId;

// Replaces each with pins. Operands are still nodes.
void resolve_hoists(const NodePool& pool, Kernel& kernel);

}  // namespace litefuse::ir

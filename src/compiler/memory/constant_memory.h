#pragma once

#include <memory>
#include <vector>

#include "compiler/program.h"
#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

using Plans = std::vector<std::shared_ptr<const KernelPlan>>;

// Adds the allocations of all constants with their contents, and gives each dispatch its arguments for them. There is a
// group for each dispatch, and a plan for each kernel. Returns how many bytes of the next kernel's weights each
// prefetches.
std::vector<int64_t> place_constants(const std::vector<FusionGroup>& groups, const Plans& plans, const Target& target,
                                     Program& program);

}  // namespace litefuse::compiler

#pragma once

#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/memory/layout.h"
#include "compiler/program.h"
#include "target/target.h"

namespace litefuse::compiler {

// What every argument's offset is a multiple of.
constexpr int64_t kArgumentAlignment = 256;

// Adds the allocations for inputs, outputs and arenas. Gives each dispatch, one for each group, the arguments for its
// inputs and outputs, and the dispatches that it must come after.
void plan_memory(const Graph& graph, const Layout& layout, const std::vector<FusionGroup>& groups, const Target& target,
                 Program& program);

}  // namespace litefuse::compiler

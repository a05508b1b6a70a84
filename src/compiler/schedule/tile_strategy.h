#pragma once

#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

// The general strategy: a workgroup computes one box of the result through all the group's stages, which hand their
// results on in shared memory. It searches by descent through the cost model.
std::unique_ptr<Strategy> make_tile_strategy(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

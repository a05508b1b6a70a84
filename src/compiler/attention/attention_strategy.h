#pragma once

#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

// For a group that is one Attention op and views before it; see kernels/attention. Null for any other.
std::unique_ptr<Strategy> make_attention_strategy(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

#pragma once

#include "compiler/strategy/strategy.h"

namespace litefuse::compiler {

// For a group that is one matmul or convolution with its epilogue; see kernels/gemm. Null for any other.
std::unique_ptr<Strategy> make_gemm_strategy(const FusionGroup& group, const Target& target);

}  // namespace litefuse::compiler

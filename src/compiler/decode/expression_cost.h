#pragma once

#include "compiler/fusion/fusion_group.h"

namespace litefuse::compiler {

// An expression above this is computed by another kernel: its code would be repeated too often.
constexpr double kMaxInlineInstructions = 300;

// About the instructions that one element of the tensor takes, from memory or from the results of anchors.
double instructions_per_element(const FusionGroup& group, TensorId id);

// Null for an input or a constant.
const Op* producer_in(const Graph& graph, TensorId id);

}  // namespace litefuse::compiler

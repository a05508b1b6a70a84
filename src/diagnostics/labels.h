#pragma once

#include <string>
#include <vector>

#include "compiler/program.h"
#include "runtime/engine.h"

// How reports name devices, ops and kernels. All text is printable.
namespace litefuse {

// As in "CONV_2D#3".
std::string label(const Origin& op);
std::vector<std::string> op_labels(const Dispatch& dispatch);
// As in "[tiled] 8x8 tile".
std::string variant_label(const Dispatch& dispatch);
// As in " of subgraph 2", or empty for the main one.
std::string in_subgraph(int subgraph);
// As in "WHILE#3 of subgraph 2".
std::string host_op_label(const Engine& engine, const Step& step);
// As in "NVIDIA H100 (cuda 0, f32)".
std::string device_label(const Engine& engine);

}  // namespace litefuse

#pragma once

#include <string>
#include <vector>

#include "runtime/engine.h"

// For the commands that show the steps of a run. All text is printable.
namespace litefuse::cli {

// As in "CONV_2D#3".
std::string label(const Origin& op);
// As in " of subgraph 2", or empty for the main one.
std::string in_subgraph(int subgraph);
// As in "WHILE#3 of subgraph 2".
std::string host_op(const Engine& engine, const Step& step);

std::vector<Bytes> bytes_of(const std::vector<Sample>& samples);

}  // namespace litefuse::cli

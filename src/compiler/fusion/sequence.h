#pragma once

#include <vector>

#include "compiler/memory/layout.h"
#include "graph/graph.h"

namespace litefuse::compiler {

// The ops that kernels must compute, in an order that puts those that may fuse side by side.
// Every kernel computes one interval of it.
struct Sequence {
  std::vector<int> ops;
  // The positions at which a kernel may begin, and the end. What lies between two can always be one kernel.
  std::vector<int> cuts;
  // For each tensor, through any views: the position of the last op that it is made from, and of the last that reads
  // it.
  std::vector<int> last_source;
  std::vector<int> last_reader;
};

Sequence sequence_ops(const Graph& graph, const Layout& layout);

}  // namespace litefuse::compiler

#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace litefuse {

// A part of a run, for those who look at one: a graph that the device computes, or an op that the host sees to.
struct Step {
  int subgraph = 0;
  size_t first = 0;  // Its ops in that subgraph.
  size_t end = 0;
  const Graph* graph = nullptr;  // Null on the host. It lasts as long as the visit.
  const char* host_task = "";    // What the host does.
  std::vector<Bytes> inputs;     // The values of the graph's inputs. A rehearsal has none.
  bool is_guess = false;         // In a rehearsal: its shapes depend on data, and the file's stand in for them.
};

using StepVisitor = std::function<void(const Step&)>;

}  // namespace litefuse

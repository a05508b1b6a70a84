#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace litefuse {

// One step of a run, as `inspect`, `profile` and `check` see it: a graph on the device, or an op on the host.
struct Step {
  int subgraph = 0;
  size_t first = 0;  // Its ops in that subgraph.
  size_t end = 0;
  const Graph* graph = nullptr;  // Null on the host. It lasts as long as the visit.
  const char* host_task = "";    // What the host does.
  std::vector<Bytes> inputs;     // The values of the graph's inputs. A dry run has none.
  bool is_guess = false;         // In a dry run: its shapes depend on data, and the file's stand in for them.
};

using StepVisitor = std::function<void(const Step&)>;

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/resources.h"

namespace litefuse::cuda {

// Which kernels may start before those that they depend on have ended. Such a kernel waits by itself.
enum class Overlap : uint8_t {
  kNone,
  kChains,  // Those that depend on one kernel only, as its first dependent.
  kAll,
};

// Puts launches into a CUDA graph. The context must be current.
class GraphBuilder {
 public:
  GraphBuilder(const Context& context, Overlap overlap);

  void add_launches(std::span<const Launch> launches);
  // Returns how many of the transfers' flags the graph raises.
  int64_t add_launches_with_copies(std::span<const Launch> launches, const Transfers& transfers,
                                   const Module& copy_kernel);
  void instantiate(GraphExecHandle* executable) const;
  std::string description() const;

 private:
  struct Node {
    NodeHandle handle = nullptr;
    bool has_dependents = false;
    bool is_continued = false;  // By a kernel that depends on it alone.
  };

  // `after` are indices of nodes.
  void add_node(const KernelNodeParams& params, std::span<const int> after);
  void add_launch(const Launch& launch, std::span<const int> after);
  void add_copies(const Module& copy_kernel, CopyTable table, std::span<const int> after);
  std::vector<int> last_nodes() const;

  const Driver& driver_;
  Overlap overlap_;
  Owned<GraphHandle, &Driver::graph_destroy> graph_;
  std::vector<Node> nodes_;
  size_t edges_ = 0;
  size_t programmatic_edges_ = 0;
};

}  // namespace litefuse::cuda

#pragma once

#include <cstdint>
#include <set>

#include "graph/graph.h"

// The limits that keep a small file from asking for much time or memory while it loads. docs/limits.md lists them.
namespace litefuse {

// The limit on a file's ops, on its tensors, and on the ops of a graph that it is lowered to.
constexpr size_t kMaxOps = 1'000'000;

// Throws an InputError unless a tensor of a model may have this shape: kernels index memory with 32 bits.
void check_stored_shape(const Shape& shape);

// Likewise for a tensor that an op on the host reads or makes.
void check_host_size(const Shape& shape);

int64_t constant_bytes(const Graph& graph);

// What the lowering of one graph may spend on constants. It grows with the weights that the file really holds.
class Budget {
 public:
  Budget() = default;
  // `stored_bytes` is the size of the file's constants.
  explicit Budget(int64_t stored_bytes);

  // Whether an op on constants may be folded. If so, its cost is charged. If not, every run computes it.
  bool allows_folding(const Graph& graph, const Op& op);

  // Both throw an InputError past a limit. The first counts what was added to the graph since its last call, and the
  // second a table that is about to be made.
  void check(const Graph& graph);
  void check_room(int64_t elements) const;

 private:
  int64_t for_weights_ = 0;  // In elements.
  int64_t elements_ = 0;
  double folded_work_ = 0;
  size_t tensors_counted_ = 0;
  std::set<const void*> blocks_counted_;
};

}  // namespace litefuse

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "host_graph.h"

namespace litefuse::delegate {

// Some of the host's ops as a model of their own.
struct Excerpt {
  model::Model model;
  std::vector<int> inputs;  // The host's indices of the model's inputs and outputs.
  std::vector<int> outputs;
};

// Which of a subgraph's ops the delegate takes: those whose partitions lower for the shapes that the host has now.
class Claim {
 public:
  explicit Claim(host::Context& context);

  // The host's indices.
  std::vector<int> nodes() const;
  Excerpt excerpt(const host::Partition& partition) const;
  // For people: the ops that are left to the host, and why. Empty if there are none.
  std::string describe_rest() const;

 private:
  std::vector<int> ops_of(const host::Partition& partition) const;
  Excerpt excerpt(std::span<const int> ops, std::vector<int> outputs) const;
  void find_folded_ops();
  bool drop_first_failure(const host::Partition& partition);

  HostGraph graph_;
  std::map<int, int> op_of_node_;
  std::set<int> graph_outputs_;
  // Tensors that claimed ops make from constants alone, such as dequantized weights, and those ops. Each partition that
  // reads one makes it anew, so that it is a constant there too.
  std::map<int, int> folded_;
  std::set<int> read_by_host_;
};

}  // namespace litefuse::delegate

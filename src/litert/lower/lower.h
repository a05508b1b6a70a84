#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "litert/lower/segment.h"
#include "litert/model/model.h"

namespace litefuse {

// For each op of the subgraph: why litefuse cannot run it whatever the input shapes, or empty text if it can.
std::vector<std::string> find_op_problems(const model::Model& model, int subgraph = 0);

// Throws one InputError that lists all such ops, of the subgraph and of those that it calls.
void check_supported(const model::Model& model, int subgraph = 0);

struct LowerOptions {
  int subgraph = 0;
  std::vector<Shape> input_shapes;  // One for each input. Empty takes the model's own.
  // The graph computes this many independent runs of the model with those input shapes; see batch.h.
  int64_t batch = 1;
  std::vector<int> kept;         // Ascending results of ops that are to be readable after a run.
  bool keeps_structure = false;  // See GraphBuilder.
};

// A subgraph that needs no state and no help from the host.
struct WholeGraph {
  // Its inputs and outputs are the subgraph's, in the same order. Then come those of `kept`, and its faults.
  // Everything that does not depend on the inputs' values is folded, so every op has an input that is not constant.
  Graph graph;
  std::vector<int> kept;
  std::map<int, lowering::Operand> kept_constants;  // The other kept tensors.
  std::map<int, Shape> shapes;                      // Of the results of all ops, without the batch.
};

// What the subgraph's inputs are, without the batch.
std::vector<lowering::Operand> input_operands(const model::Model& model, const LowerOptions& options);

// Nothing if the subgraph takes more than one graph. It must have passed check_supported.
// Throws an InputError that names the op or tensor at fault.
std::optional<WholeGraph> lower_whole(const lowering::Outline& outline, const LowerOptions& options);

// Likewise, but includes check_supported, and throws where that gives nothing.
Graph lower(const model::Model& model, const LowerOptions& options = {});

}  // namespace litefuse

#pragma once

#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/role.h"
#include "target/target.h"

namespace litefuse::compiler {

// The cost of computing consecutive elements of a tensor from what is in memory.
struct AccessCost {
  double per_lane = 0;    // Instructions.
  double per_vector = 0;  // Likewise.
  double reads = 0;       // Of vectors.
  double bytes = 0;       // For each lane.
  bool global = false;

  double instructions(double lanes) const { return per_vector + lanes * per_lane; }
};

// One pass of a workgroup's threads over a box of `root`, which goes to shared memory, to global memory or to both.
struct Stage {
  TensorId root = -1;
  int anchor = -1;  // The op that it loops for. Elementwise ops lead from that to the root.
  bool matrix = false;
  int dense_axis = -1;                   // Of the root, or of an anchor's left operand; see dense_axes.h.
  std::vector<TensorId> operand_tiles;   // Tensors in shared memory that the anchor reads,
  std::vector<TensorId> epilogue_tiles;  // and that the rest does.
  AccessCost left;
  AccessCost right;
  AccessCost epilogue;
};

struct StageOptions {
  bool matrix = false;         // Use tensor cores where they fit.
  bool share_inputs = false;   // Copy all inputs to shared memory first, rather than read them where they are needed.
  bool share_weights = false;  // Likewise for weights, ahead of the wait for earlier kernels.
};

// How a fusion group divides into stages, whatever its tile size. Stages that copy inputs come first.
struct Stages {
  std::vector<Role> roles;  // For each tensor.
  std::vector<Stage> list;
  int64_t fragment_columns = 1;  // The N of the target's MMA instruction.
};

Stages find_stages(const FusionGroup& group, const Target& target, const StageOptions& options);

}  // namespace litefuse::compiler

#pragma once

#include "litert/model/model.h"

namespace litefuse::model {

// Adds what a file leaves implicit, once all its subgraphs are known. Ops and tensors keep their indices.
//  - StableHLO's windows and scatters get the Combiner that their body subgraph applies.
//  - A random op gets one more input: a variable tensor, int64 [3], whose middle entry counts the blocks that it has
//    drawn. Without a seed, it gets one from the system.
//  - A SEGMENT_SUM whose ids are not constant goes to the host.
void prepare_ops(Model& model);

}  // namespace litefuse::model

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/build/builder.h"

// A loop of a known count as one op::Recurrence. What does not depend on its state is hoisted: done once if it is the
// same in all iterations, and else for all of them at once, as a batch.
namespace litefuse::lowering {

// An input of a loop's body.
struct LoopValue {
  enum class Kind : uint8_t { kInvariant, kCounter, kState };

  Kind kind = Kind::kInvariant;
  // In the graph that is being built: its first value, or for a counter all its values, as in batched_shape.
  TensorId outer = -1;
  TensorId next = -1;  // For a state: its next value, in the body.
};

// Gives each state's last value, and -1 for the other inputs. A state that only takes one item in each iteration, in
// order, is the history of that item. Gives nothing if the body is no cell that a workgroup should run; the ops that
// were added by then have no readers. There must be at least two iterations.
std::optional<std::vector<TensorId>> emit_scan(GraphBuilder& builder, const Graph& body,
                                               std::span<const LoopValue> inputs, int64_t iterations);

}  // namespace litefuse::lowering

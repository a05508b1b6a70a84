#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace litefuse::compiler {

// The precision and range that a tensor needs.
enum class Range : uint8_t {
  kHalf,
  kPrecise,  // Stored in fp32, but it may be rounded to fp16 as a tensor core's operand.
  kLarge,    // It may pass 65,504.
};

// Each tensor's range. In the fp16 modes, sums, squares, statistics, the inside of a softmax and all that is compared
// or cast to an integer stay in fp32. In fp32 mode only small integers are stored as fp16, which holds them exactly.
std::vector<Range> find_ranges(const Graph& graph, bool fp16_mode);

}  // namespace litefuse::compiler

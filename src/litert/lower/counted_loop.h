#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "litert/lower/frame.h"
#include "litert/lower/operand.h"
#include "litert/lower/structure.h"

namespace litefuse::lowering {

// A WHILE whose condition only compares counters with constants, as those of Keras's recurrent layers do.
struct CountedLoop {
  struct Counter {
    int64_t first = 0;
    int64_t step = 0;
  };

  int64_t iterations = 0;
  std::map<size_t, Counter> counters;  // By position among the carried values.
};

// `carried` are the values that the loop begins with. Nothing if the number of iterations does not follow from them.
std::optional<CountedLoop> count_iterations(const Outline& outline, const model::Op& loop,
                                            std::span<const Operand> carried);

// Adds the loop as an op::Recurrence, and gives `carried` their last values. `operands` describe their first, and
// `iteration` is the body as lowered for any values of those that change. Gives false, and leaves them alone, if that
// is no cell.
bool lower_as_recurrence(GraphBuilder& builder, const model::Subgraph& body, const Graph& iteration,
                         const CountedLoop& counted, std::span<const Operand> operands, std::vector<Passed>& carried);

}  // namespace litefuse::lowering

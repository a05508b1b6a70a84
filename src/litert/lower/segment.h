#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "graph/graph.h"
#include "litert/lower/operand.h"
#include "litert/lower/structure.h"

// A segment is a range of a subgraph's ops that becomes one graph. Calls with known control flow are inlined into it.
// It ends before the first op that needs the host: to decide a branch, to read an argument, or to run the op.
namespace litefuse::lowering {

struct SegmentRequest {
  int subgraph = 0;
  size_t first = 0;  // The op to begin with.
  // The values that exist before that op, or null. A variable has none until it is assigned.
  std::function<const Operand*(Key)> find;
  std::span<const int> kept;  // Ascending tensors to hand out, even if nothing reads them.
  // Lowers that one op alone. If it needs a value that is not constant, this throws NeedsValue.
  bool one_op = false;
  bool keeps_structure = false;  // See GraphBuilder.
};

struct NeedsValue {
  Key key;
};

// A resource variable is read before anything has assigned it.
class UnassignedVariable : public RunError {
 public:
  using RunError::RunError;
};

struct Segment {
  struct Link {
    Key key;
    Operand operand;
  };

  size_t end = 0;  // The op that the host must handle, or the number of ops.
  Graph graph;
  // The segment can be reused whenever these operands are equal. Those that are not constant are the graph's inputs.
  std::vector<Link> reads;
  // One for each of the graph's outputs but its faults. At the end of a subgraph, its outputs come first, in order.
  std::vector<Link> writes;
  std::map<int, Shape> shapes;  // Of all the tensors that it makes.
};

// The subgraph must have passed check_supported. Throws an InputError that names the op or tensor at fault.
Segment lower_segment(const Outline& outline, const SegmentRequest& request);

// The subgraph that an IF calls for this condition, or a STABLEHLO_CASE for this index.
int branch_taken(const model::Op& op, ElementType type, const Bytes& selector);
// The truth of the condition of an IF or a WHILE.
bool truth_of(ElementType type, const Bytes& condition);

}  // namespace litefuse::lowering

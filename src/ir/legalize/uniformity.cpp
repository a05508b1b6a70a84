#include <algorithm>

#include "ir/legalize/legalize.h"
#include "ir/legalize/rewriter.h"

namespace litefuse::ir {
namespace {

bool has_barrier(const Instruction& instruction) {
  return instruction.op == Op::kBarrier || std::ranges::any_of(instruction.body, has_barrier);
}

}  // namespace

// The verifier has shown that all threads take such a branch alike. It counts on a load from one address giving one
// value, which WGSL's analysis does not.
void broadcast_conditions(Kernel& kernel) {
  std::vector<bool> from_data(kernel.result_count);
  Rewriter r(kernel);
  r.run([&](Instruction& instruction) {
    const bool reads_data = instruction.op == Op::kLoad || is_float(instruction.type.element) ||
                            std::ranges::any_of(instruction.operands, [&](int id) { return from_data[id]; });
    if (instruction.result >= 0) from_data[instruction.result] = reads_data;
    if (instruction.op == Op::kIf && reads_data && has_barrier(instruction))
      instruction.operands[0] = r.apply(Op::kBroadcast, {r.operand(instruction, 0)}).id;
    return false;
  });
}

}  // namespace litefuse::ir

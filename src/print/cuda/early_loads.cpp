#include "print/cuda/early_loads.h"

namespace litefuse::print {
namespace {

using ir::Op;

bool passes_data_on(Op op) {
  return op == Op::kExtract || op == Op::kMatrixFromLoad || op == Op::kVariable || op == Op::kRead;
}

struct Survey {
  struct Source {
    int load = -1;
    int waits_before = 0;
  };

  std::vector<Source> sources;
  std::vector<bool> early;
  int waits = 0;

  void visit(const std::vector<ir::Instruction>& block) {
    for (const ir::Instruction& instruction : block) {
      for (const int operand : instruction.operands) {
        const Source& source = sources[operand];
        if (source.load >= 0 && source.waits_before < waits) early[source.load] = true;
      }
      if (instruction.op == Op::kLoad) sources[instruction.result] = {instruction.result, waits};
      if (passes_data_on(instruction.op)) sources[instruction.result] = sources[instruction.operands[0]];
      if (instruction.op == Op::kBarrier || instruction.op == Op::kAwaitInputs || instruction.op == Op::kAwaitWgmma)
        ++waits;
      visit(instruction.body);
    }
  }
};

}  // namespace

std::vector<bool> find_early_loads(const ir::Kernel& kernel) {
  Survey survey{std::vector<Survey::Source>(kernel.result_count), std::vector<bool>(kernel.result_count)};
  survey.visit(kernel.body);
  return survey.early;
}

}  // namespace litefuse::print

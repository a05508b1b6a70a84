#include "ir/verify.h"

#include <algorithm>

#include "base/error.h"

namespace litefuse::ir {
namespace {

// The threads among which a value is known to be the same, widest first.
enum class Uniform : uint8_t { kInWorkgroup, kInSubgroup, kNowhere };

class Verifier {
 public:
  Verifier(const Kernel& kernel, int subgroup_size)
      : kernel_(kernel), subgroup_size_(subgroup_size), made_by_(kernel.result_count), uniform_(kernel.result_count) {}

  void check_block(const std::vector<Instruction>& block, Uniform control) {
    for (const Instruction& instruction : block) {
      check_types(instruction);
      check_control(instruction, control);
      if (instruction.result >= 0) {
        made_by_[instruction.result] = &instruction;
        uniform_[instruction.result] = uniformity(instruction);
      }
      const bool branches = instruction.op == Op::kIf;
      check_block(instruction.body, branches ? std::max(control, uniform_[instruction.operands[0]]) : control);
    }
  }

 private:
  const Instruction& operand(const Instruction& instruction, size_t i) const {
    return *made_by_[instruction.operands.at(i)];
  }

  void expect(const Instruction& instruction, size_t first, size_t end, Type type) const {
    for (size_t i = first; i < end; ++i) ensure(operand(instruction, i).type == type, "an operand has the wrong type");
  }

  void check_types(const Instruction& instruction) const {
    const size_t count = instruction.operands.size();
    const Op op = instruction.op;
    if ((op >= Op::kAdd && op <= Op::kNot) || op == Op::kAssign) {
      expect(instruction, 1, count, operand(instruction, 0).type);
    } else if (op == Op::kSelect || op == Op::kIf) {
      expect(instruction, 0, 1, {ElementType::kBool});
      expect(instruction, 1, count, instruction.type);
    } else if (op == Op::kLoad) {
      expect(instruction, 0, 1, {ElementType::kI32});
      expect(instruction, 1, count, {ElementType::kBool});
    } else if (op == Op::kStore) {
      const Array& array = kernel_.arrays[instruction.array];
      ensure(array.parameter == kSharedMemory || kernel_.parameters[array.parameter].written,
             "a store to a read-only parameter");
      expect(instruction, 0, 1, {ElementType::kI32});
      expect(instruction, 1, count, {register_type(array.element)});
    }
  }

  void check_control(const Instruction& instruction, Uniform control) const {
    const Op op = instruction.op;
    if (op == Op::kBarrier || op == Op::kClusterBarrier)
      ensure(control == Uniform::kInWorkgroup, "a barrier under divergent control flow");
    if (op == Op::kSubgroupBarrier || op == Op::kShuffleXor || op == Op::kExit ||
        (op >= Op::kMma && op <= Op::kMatrixLoadRows) || (op >= Op::kWgmma && op <= Op::kSetRegisters)) {
      ensure(subgroup_size_ > 0 && kernel_.threads % subgroup_size_ == 0, "a subgroup operation needs whole subgroups");
      ensure(control != Uniform::kNowhere, "a subgroup operation under divergent control flow");
    }
  }

  Uniform uniformity(const Instruction& instruction) const {
    if (instruction.op == Op::kThreadId || instruction.op == Op::kVariable) return Uniform::kNowhere;
    if (instruction.op == Op::kIndexDiv && subgroup_size_ > 0 && operand(instruction, 0).op == Op::kThreadId &&
        operand(instruction, 1).op == Op::kConstant && operand(instruction, 1).integer % subgroup_size_ == 0) {
      return Uniform::kInSubgroup;
    }
    if (instruction.op == Op::kShuffleXor && instruction.flag) return Uniform::kInSubgroup;
    Uniform result = Uniform::kInWorkgroup;
    for (const int id : instruction.operands) result = std::max(result, uniform_[id]);
    return result;
  }

  const Kernel& kernel_;
  int subgroup_size_;
  std::vector<const Instruction*> made_by_;
  std::vector<Uniform> uniform_;
};

}  // namespace

void verify(const Kernel& kernel, int subgroup_size) {
  Verifier(kernel, subgroup_size).check_block(kernel.body, Uniform::kInWorkgroup);
}

}  // namespace litefuse::ir

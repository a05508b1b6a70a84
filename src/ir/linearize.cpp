#include "ir/linearize.h"

#include <utility>

#include "base/error.h"

namespace litefuse::ir {
namespace {

class Linearizer {
 public:
  explicit Linearizer(const NodePool& pool) : pool_(pool), results_(pool.size(), -1) {}

  int result_count() const { return result_count_; }

  std::vector<Instruction> emit_block(std::vector<Instruction> statements) {
    const size_t visible_before = visible_.size();
    std::vector<Instruction> block;
    for (Instruction& statement : statements) {
      for (int& operand : statement.operands) operand = emit_node(operand, block);
      if (statement.op == kPin) continue;
      if (statement.op == Op::kBarrier || statement.op == Op::kSubgroupBarrier || statement.op == Op::kMbarrierArrive)
        ++barriers_;
      const int node = statement.result;
      if (node >= 0) statement.result = define(node);
      statement.body = emit_block(std::move(statement.body));
      if (statement.op == Op::kLoop) results_[node] = -1;
      block.push_back(std::move(statement));
    }
    for (; visible_.size() > visible_before; visible_.pop_back()) results_[visible_.back()] = -1;
    return block;
  }

 private:
  int define(int node) {
    visible_.push_back(node);
    return results_[node] = result_count_++;
  }

  int emit_node(int id, std::vector<Instruction>& block) {
    if (results_[id] >= 0) return results_[id];
    const Node& node = pool_.node(id);
    ensure(node.binding < 0, "a value is used outside the block that made it");
    ensure(node.epoch < 0 || node.epoch == barriers_, "a read of shared memory is first used after a barrier");
    Instruction instruction{.op = node.op,
                            .type = node.type,
                            .array = node.array,
                            .integer = node.integer,
                            .real = node.real,
                            .flag = node.flag};
    for (const int operand : node.operands) {
      if (operand >= 0) instruction.operands.push_back(emit_node(operand, block));
    }
    instruction.result = define(id);
    block.push_back(std::move(instruction));
    return results_[id];
  }

  const NodePool& pool_;
  std::vector<int> results_;  // For each node, or -1 where it is not visible.
  std::vector<int> visible_;
  int result_count_ = 0;
  int barriers_ = 0;
};

}  // namespace

void linearize(const NodePool& pool, Kernel& kernel) {
  Linearizer linearizer(pool);
  kernel.body = linearizer.emit_block(std::move(kernel.body));
  kernel.result_count = linearizer.result_count();
}

}  // namespace litefuse::ir

#include "ir/hoist.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/linearize.h"
#include "ir/node_pool.h"

namespace litefuse::ir {
namespace {

class Mover {
 public:
  Mover(const NodePool& pool, const Kernel& kernel)
      : pool_(pool), kernel_(kernel), is_index_(pool.size()), moved_(pool.size()) {
    // Nodes are numbered after their operands.
    for (int id = 0; id < static_cast<int>(pool.size()); ++id) {
      const Node& node = pool.node(id);
      is_index_[id] = node.binding < 0 && node.op < Op::kLoad && has_only_indices(node);
    }
  }

  // In the order of first use, as far as the registers go.
  void move(const Instruction& point, std::span<const Instruction> later, std::vector<Instruction>& block) {
    what_ = static_cast<Hoist>(point.array);
    free_registers_ = point.integer - used_registers_;
    // An index saves more for its register than a load does.
    for (const Op op : {Op::kKeep, kPin}) {
      seen_ = moved_;
      taken_ = {.op = op};
      visit(later);
      if (!taken_.operands.empty()) block.push_back(taken_);
    }
    used_registers_ = point.integer - free_registers_;
  }

 private:
  bool has_only_indices(const Node& node) const {
    return std::ranges::all_of(node.operands, [&](int operand) { return operand < 0 || is_index_[operand]; });
  }

  bool is_ready_load(const Node& node) const {
    if (node.op != Op::kLoad || what_ == Hoist::kFirstIndices || !has_only_indices(node)) return false;
    const int parameter = kernel_.arrays[node.array].parameter;
    if (parameter != kSharedMemory) return kernel_.parameters[parameter].constant;
    return node.epoch == kSharedConstant && what_ == Hoist::kAll;
  }

  void visit(std::span<const Instruction> statements) {
    for (const Instruction& statement : statements) {
      if (what_ == Hoist::kFirstIndices && statement.op == kHoist) return;
      for (const int operand : statement.operands) visit(operand);
      visit(statement.body);
    }
  }

  void visit(int id) {
    if (id < 0 || seen_[id]) return;
    seen_[id] = true;
    const Node& node = pool_.node(id);
    if (node.op <= Op::kWorkgroupId) return;
    // A constant that is added becomes an instruction's immediate, and there are few registers for bools.
    const bool is_offset = node.op == Op::kAdd && pool_.node(node.operands[1]).op == Op::kConstant;
    if (is_index_[id] && node.type.element == ElementType::kI32 && !is_offset) {
      if (taken_.op == Op::kKeep) take(id, 1);
    } else if (is_ready_load(node)) {
      if (taken_.op == kPin) take(id, (node.type.lanes * byte_size(node.type.element) + 3) / 4);
    } else {
      for (const int operand : node.operands) visit(operand);
    }
  }

  void take(int id, int64_t registers) {
    if (registers > free_registers_) return;
    free_registers_ -= registers;
    moved_[id] = true;
    taken_.operands.push_back(id);
  }

  const NodePool& pool_;
  const Kernel& kernel_;
  std::vector<bool> is_index_;  // It follows from the thread's and the group's numbers alone.
  std::vector<bool> moved_;
  std::vector<bool> seen_;
  Hoist what_ = Hoist::kAll;
  int64_t used_registers_ = 0;
  int64_t free_registers_ = 0;
  Instruction taken_;
};

}  // namespace

void resolve_hoists(const NodePool& pool, Kernel& kernel) {
  if (std::ranges::count(kernel.body, kHoist, &Instruction::op) == 0) return;
  Mover mover(pool, kernel);
  std::vector<Instruction> statements = std::exchange(kernel.body, {});
  for (size_t i = 0; i < statements.size(); ++i) {
    if (statements[i].op == kHoist) {
      mover.move(statements[i], std::span(statements).subspan(i + 1), kernel.body);
    } else {
      kernel.body.push_back(std::move(statements[i]));
    }
  }
}

}  // namespace litefuse::ir

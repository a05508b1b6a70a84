#include "ir/legalize/rewriter.h"

#include <numeric>
#include <utility>

namespace litefuse::ir {
namespace {

std::optional<int32_t> fold(Op op, int32_t a, int32_t b) {
  switch (op) {
    case Op::kAdd: return static_cast<int32_t>(int64_t{a} + b);
    case Op::kSub: return static_cast<int32_t>(int64_t{a} - b);
    case Op::kMul: return static_cast<int32_t>(int64_t{a} * b);
    case Op::kAnd: return a & b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft: return a << b;
    case Op::kShiftRight: return a >> b;
    default: return std::nullopt;
  }
}

}  // namespace

Rewriter::Rewriter(Kernel& kernel)
    : kernel_(kernel), replacements_(kernel.result_count), results_(kernel.result_count) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
}

void Rewriter::run(const std::function<bool(Instruction&)>& rule) { rewrite(kernel_.body, rule); }

void Rewriter::rewrite(std::vector<Instruction>& block, const std::function<bool(Instruction&)>& rule) {
  std::vector<Instruction>* outer = std::exchange(block_, &block);
  for (Instruction& instruction : std::exchange(block, {})) {
    for (int& operand : instruction.operands) operand = replacements_[operand];
    note(instruction);
    if (rule(instruction)) continue;
    rewrite(instruction.body, rule);
    block.push_back(std::move(instruction));
  }
  block_ = outer;
}

void Rewriter::note(const Instruction& instruction) {
  if (instruction.result < 0) return;
  Result& result = results_[instruction.result];
  result.type = instruction.type;
  if (instruction.op == Op::kConstant && instruction.type.element == ElementType::kI32)
    result.constant = static_cast<int32_t>(instruction.integer);
}

Scalar Rewriter::define(Instruction instruction) {
  instruction.result = kernel_.result_count++;
  results_.emplace_back();
  note(instruction);
  block_->push_back(std::move(instruction));
  return {this, block_->back().result};
}

Scalar Rewriter::integer(int32_t value) {
  return define({.op = Op::kConstant, .type = {ElementType::kI32}, .integer = value});
}

Scalar Rewriter::real(float value) { return define({.op = Op::kConstant, .type = {ElementType::kF32}, .real = value}); }

Scalar Rewriter::apply(Op op, std::initializer_list<Scalar> operands) {
  const Scalar first = *operands.begin();
  const Scalar last = *std::prev(operands.end());
  if (const std::optional<int32_t> b = known(last); b && operands.size() == 2) {
    const std::optional<int32_t> a = known(first);
    if (const std::optional<int32_t> folded = a ? fold(op, *a, *b) : std::nullopt) return integer(*folded);
    if (*b == 0 && fold(op, 0, 0)) return op == Op::kMul || op == Op::kAnd ? last : first;
  }
  const bool compares = op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual;
  Instruction instruction{.op = op, .type = compares ? Type{ElementType::kBool} : type(last)};
  for (const Scalar& operand : operands) instruction.operands.push_back(operand.id);
  return define(std::move(instruction));
}

Scalar Rewriter::convert(Op cast, Scalar value, ElementType to) {
  return type(value).element == to ? value : define({.op = cast, .type = {to}, .operands = {value.id}});
}

void Rewriter::append(Instruction instruction) { block_->push_back(std::move(instruction)); }

void Rewriter::assign(Scalar variable, Scalar value) {
  append({.op = Op::kAssign, .operands = {variable.id, value.id}});
}

void Rewriter::loop(int64_t count, const std::function<void()>& body) {
  Instruction statement{.op = Op::kLoop, .type = {ElementType::kI32}, .integer = count};
  std::vector<Instruction>* outer = std::exchange(block_, &statement.body);
  body();
  block_ = outer;
  define(std::move(statement));
}

}  // namespace litefuse::ir

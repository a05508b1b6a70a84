#include "ir/value.h"

#include <cmath>

#include "ir/node_pool.h"

namespace litefuse::ir {
namespace {

bool implies(const NodePool& pool, int condition, int part) {
  const Node& node = pool.node(condition);
  if (condition == part) return true;
  return node.op == Op::kAnd && (implies(pool, node.operands[0], part) || implies(pool, node.operands[1], part));
}

// A lane of a load that is zero unless `condition` holds: the load's own guard does that for all lanes at once.
Value guard_load(NodePool& pool, const Value& condition, Node extract) {
  Node load = pool.node(extract.operands[0]);
  const Value guard = load.operands[1] < 0 ? condition : Value::of_node(load.operands[1]) && condition;
  load.operands[1] = guard.node();
  extract.operands[0] = pool.intern(load);
  return Value::of_node(pool.intern(extract));
}

bool is_identity(Op op, const Value& operand) {
  return (op == Op::kMul && operand.is(1)) || (op == Op::kAdd && operand.is(0) && !is_float(operand.type().element));
}

}  // namespace

Type Value::type() const { return is_constant() ? Type{element_} : NodePool::current().node(node_).type; }

int Value::node() const {
  if (!is_constant()) return node_;
  Node node{.op = Op::kConstant, .type = {element_}};
  if (is_float(element_)) {
    node.real = static_cast<float>(constant_);
  } else {
    node.integer = static_cast<int64_t>(constant_);
  }
  return NodePool::current().intern(node);
}

bool Value::same_as(const Value& other) const {
  return node_ == other.node_ && element_ == other.element_ && constant_ == other.constant_;
}

Value apply(Op op, std::initializer_list<Value> operands) {
  const Value* in = operands.begin();
  if (operands.size() == 2 && is_identity(op, in[1])) return in[0];
  const bool compares = op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual;
  Node node{.op = op, .type = compares ? Type{ElementType::kBool} : in[operands.size() - 1].type()};
  for (size_t i = 0; i < operands.size(); ++i) node.operands.at(i) = in[i].node();
  return Value::of_node(NodePool::current().intern(node));
}

std::optional<std::pair<Value, Value>> factors_of(const Value& value) {
  if (value.is_constant()) return std::nullopt;
  const Node& node = NodePool::current().node(value.node());
  if (node.op != Op::kMul) return std::nullopt;
  return std::pair(Value::of_node(node.operands[0]), Value::of_node(node.operands[1]));
}

Value operator&&(const Value& a, const Value& b) {
  if (a.is_constant()) return a.is(0) ? a : b;
  if (b.is_constant()) return b.is(0) ? b : a;
  NodePool& pool = NodePool::current();
  const Node& right = pool.node(b.node());
  if (right.op == Op::kAnd) return (a && Value::of_node(right.operands[0])) && Value::of_node(right.operands[1]);
  return implies(pool, a.node(), b.node()) ? a : apply(Op::kAnd, {a, b});
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  if (condition.is_constant()) return condition.is(0) ? if_false : if_true;
  if (if_true.same_as(if_false)) return if_true;
  if (if_false.is(0) && !std::signbit(if_false.constant()) && !if_true.is_constant()) {
    NodePool& pool = NodePool::current();
    const Node& node = pool.node(if_true.node());
    if (node.op == Op::kExtract && pool.node(node.operands[0]).op == Op::kLoad)
      return guard_load(pool, condition, node);
  }
  return apply(Op::kSelect, {condition, if_true, if_false});
}

Value cast(const Value& value, ElementType type) {
  if (value.type().element == type) return value;
  if (value.is_constant() && type == ElementType::kF32) return static_cast<float>(value.constant());
  if (value.is_constant() && type == ElementType::kI64 && !is_float(value.type().element))
    return Value::of(type, value.constant());
  NodePool& pool = NodePool::current();
  const Node& node = pool.node(value.node());
  const bool was_int32 = node.op == Op::kCast && node.type.element == ElementType::kI64 &&
                         pool.node(node.operands[0]).type.element == ElementType::kI32;
  if (was_int32) return cast(Value::of_node(node.operands[0]), type);
  const bool was_half = node.op == Op::kCast && pool.node(node.operands[0]).type.element == ElementType::kF16;
  if (was_half && type == ElementType::kF16 && is_float(node.type.element)) return Value::of_node(node.operands[0]);
  return Value::of_node(pool.intern({.op = Op::kCast, .type = {type}, .operands = {value.node(), -1, -1}}));
}

Value bitcast(const Value& value, ElementType type) {
  return Value::of_node(
      NodePool::current().intern({.op = Op::kBitcast, .type = {type}, .operands = {value.node(), -1, -1}}));
}

}  // namespace litefuse::ir

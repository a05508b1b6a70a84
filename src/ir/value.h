#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

#include "ir/kernel.h"

// The expressions of the kernel language. Making one emits nothing: equal expressions are one node, and a node is
// emitted where a statement first needs it. They belong to the KernelBuilder that is alive on their thread.
namespace litefuse::ir {

// An immutable scalar or matrix fragment.
class Value {
 public:
  Value(float constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Value of_node(int node) {
    Value value;
    value.node_ = node;
    return value;
  }
  static Value of(ElementType element, double constant) { return {element, constant}; }
  static Value boolean(bool constant) { return {ElementType::kBool, constant ? 1.0 : 0.0}; }
  static Value integer(int64_t constant) { return {ElementType::kI32, static_cast<double>(constant)}; }

  Type type() const;
  bool is_constant() const { return node_ < 0; }
  bool is(double constant) const { return is_constant() && constant_ == constant; }
  double constant() const { return constant_; }
  int node() const;
  // Whether both are the same expression. Use `equal` to compare on the device.
  bool same_as(const Value& other) const;

 private:
  Value(ElementType element, double constant) : constant_(constant), element_(element) {}

  int node_ = -1;
  double constant_ = 0;
  ElementType element_ = ElementType::kF32;
};

// Any pure scalar Op. The operators below are shorthands for it.
Value apply(Op op, std::initializer_list<Value> operands);

inline Value operator+(const Value& a, const Value& b) { return apply(Op::kAdd, {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return apply(Op::kSub, {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return apply(Op::kMul, {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return apply(Op::kDiv, {a, b}); }
inline Value operator<(const Value& a, const Value& b) { return apply(Op::kLess, {a, b}); }
inline Value equal(const Value& a, const Value& b) { return apply(Op::kEqual, {a, b}); }
inline Value min(const Value& a, const Value& b) { return apply(Op::kMin, {a, b}); }
inline Value max(const Value& a, const Value& b) { return apply(Op::kMax, {a, b}); }
inline Value fma(const Value& a, const Value& b, const Value& c) { return apply(Op::kFma, {a, b, c}); }
// The two factors, if the value is a product.
std::optional<std::pair<Value, Value>> factors_of(const Value& value);
Value operator&&(const Value& a, const Value& b);
Value select(const Value& condition, const Value& if_true, const Value& if_false);
Value cast(const Value& value, ElementType type);
Value bitcast(const Value& value, ElementType type);

// An exact integer: a constant plus a sum of scaled atoms, each with a known range. This form cancels terms, removes
// guards and divisions, and proves alignment.
class Index {
 public:
  Index(int64_t constant = 0) : offset_(constant) {}  // NOLINT(google-explicit-constructor)
  Index(int sum, int64_t offset) : sum_(sum), offset_(offset) {}
  // An int32 value that the caller knows to lie in [lowest, highest].
  static Index bounded(const Value& value, int64_t lowest, int64_t highest);

  bool is_constant() const { return sum_ < 0; }
  int64_t offset() const { return offset_; }
  int64_t lowest() const;
  int64_t highest() const;
  // The index less its offset is a multiple of this; 0 for a constant.
  int64_t multiple() const;
  bool is_multiple_of(int64_t n) const { return multiple() % n == 0 && offset_ % n == 0; }
  bool has_negative_term() const;
  bool same_as(const Index& other) const { return sum_ == other.sum_ && offset_ == other.offset_; }
  Value value() const;
  int sum() const { return sum_; }

 private:
  int sum_ = -1;
  int64_t offset_ = 0;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, int64_t factor);
// These two round down, also below zero.
Index operator/(const Index& a, int64_t divisor);
Index operator%(const Index& a, int64_t divisor);
Value operator<(const Index& a, const Index& b);
inline Value operator>=(const Index& a, const Index& b) { return b < a + 1; }
inline Value within(const Index& a, int64_t begin, int64_t end) { return a >= begin && a < end; }
Index clamp(const Index& a, int64_t lowest, int64_t highest);

}  // namespace litefuse::ir

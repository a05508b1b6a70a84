#pragma once

#include <concepts>
#include <optional>
#include <vector>

#include "graph/build/builder.h"

// Operator overloads for writing formulas on graph tensors. Each operator adds ops to the graph.
namespace litefuse::lowering {

// A tensor of the graph that `builder` is building.
struct Term {
  GraphBuilder* builder = nullptr;
  TensorId id = -1;

  Shape shape() const { return builder->shape(id); }
  int64_t rank() const { return builder->rank(id); }
  ElementType type() const { return builder->type(id); }
  bool is_constant() const { return builder->graph.is_constant(id); }

  // Another tensor of the same graph.
  Term with(TensorId other) const { return {builder, other}; }
  Term scalar(double value) const { return with(builder->scalar(type(), value)); }

  Term to(ElementType element) const { return with(builder->cast(id, element)); }
  Term bits_as(ElementType element) const { return emit(op::Elementwise{Function::kBitcast, element}); }
  Term apply(Function function) const { return with(builder->apply(function, id)); }
  Term emit(op::Attributes attributes) const { return with(builder->emit(std::move(attributes), {id})); }
  Term emit(op::Attributes attributes, Term second) const {
    return with(builder->emit(std::move(attributes), {id, second.id}));
  }

  // In these, a negative axis counts from the end.
  Term reduce(Reduction reduction, int64_t axis) const;
  Term slice(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Term pad(int64_t axis, int64_t before, int64_t after, double value = 0) const;
  Term reshape(Shape extents) const { return with(builder->reshape(id, std::move(extents))); }
  Term swap_last_axes() const;
};

template <typename T>
concept Arithmetic = std::integral<T> || std::floating_point<T>;

// A term, or a number that takes the type of the term that it meets.
class TermOrNumber {
 public:
  TermOrNumber(Term term) : term_(term) {}  // NOLINT(google-explicit-constructor)
  template <Arithmetic Number>
  TermOrNumber(Number number) : number_(static_cast<double>(number)) {}  // NOLINT(google-explicit-constructor)

  Term beside(Term other) const { return term_ ? *term_ : other.scalar(number_); }

 private:
  std::optional<Term> term_;
  double number_ = 0;
};

Term apply(Function function, Term x, TermOrNumber y);

inline Term operator+(Term x, TermOrNumber y) { return apply(Function::kAdd, x, y); }
inline Term operator-(Term x, TermOrNumber y) { return apply(Function::kSub, x, y); }
inline Term operator-(double x, Term y) { return y.scalar(x) - y; }
inline Term operator*(Term x, TermOrNumber y) { return apply(Function::kMul, x, y); }
inline Term operator/(Term x, TermOrNumber y) { return apply(Function::kDiv, x, y); }
inline Term operator>>(Term x, TermOrNumber y) { return apply(Function::kShiftRight, x, y); }
inline Term operator<(Term x, TermOrNumber y) { return apply(Function::kLess, x, y); }
inline Term operator>(Term x, TermOrNumber y) { return y.beside(x) < x; }
inline Term equal(Term x, TermOrNumber y) { return apply(Function::kEqual, x, y); }
inline Term min(Term x, TermOrNumber y) { return apply(Function::kMin, x, y); }
inline Term max(Term x, TermOrNumber y) { return apply(Function::kMax, x, y); }
inline Term clamp(Term x, TermOrNumber lowest, TermOrNumber highest) { return min(max(x, lowest), highest); }
Term select(Term condition, Term if_true, TermOrNumber if_false);

Term concatenate(const std::vector<Term>& parts, int64_t axis);

Term integer_constant(GraphBuilder& b, ElementType type, Shape shape, const std::vector<int64_t>& values);
Term float_constant(GraphBuilder& b, Shape shape, std::vector<float> values);
// Iota: 0, 1, 2... in int32, followed by `trailing` axes of extent 1.
Term counting(GraphBuilder& b, int64_t count, size_t trailing = 0);
// The entries of a table of rank 1 at int32 indices.
Term look_up(Term table, Term indices);

// The identity, but it makes the half modes keep `x`, and what is computed from it elementwise, in float32.
Term in_full_precision(Term x);

}  // namespace litefuse::lowering

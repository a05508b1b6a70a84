#include "graph/build/term.h"

#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/infer.h"
#include "tensor/elements.h"

namespace litefuse::lowering {

Term Term::reduce(Reduction reduction, int64_t axis) const {
  return with(builder->reduce(reduction, id, {resolve_axis(axis, rank())}));
}

Term Term::slice(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  return with(builder->slice(id, resolve_axis(axis, rank()), start, count, step));
}

Term Term::pad(int64_t axis, int64_t before, int64_t after, double value) const {
  op::Pad margins{std::vector<int64_t>(rank()), std::vector<int64_t>(rank()), value};
  margins.before[resolve_axis(axis, rank())] = before;
  margins.after[resolve_axis(axis, rank())] = after;
  return emit(std::move(margins));
}

Term Term::swap_last_axes() const {
  if (rank() < 2) reject("{} must have rank 2 or more", to_string(shape()));
  std::vector<int64_t> order(rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank() - 2], order[rank() - 1]);
  return emit(op::Transpose{order});
}

Term apply(Function function, Term x, TermOrNumber y) { return x.emit(op::Elementwise{function}, y.beside(x)); }

Term select(Term condition, Term if_true, TermOrNumber if_false) {
  return condition.with(condition.builder->select(condition.id, if_true.id, if_false.beside(if_true).id));
}

Term concatenate(const std::vector<Term>& parts, int64_t axis) {
  if (parts.empty()) reject("there is nothing to join");
  std::vector<TensorId> ids;
  ids.reserve(parts.size());
  for (const Term& part : parts) ids.push_back(part.id);
  return parts[0].with(parts[0].builder->emit(op::Concat{resolve_axis(axis, parts[0].rank())}, ids));
}

Term integer_constant(GraphBuilder& b, ElementType type, Shape shape, const std::vector<int64_t>& values) {
  return {&b, b.graph.add_constant(type, std::move(shape), from_integers(type, values))};
}

Term float_constant(GraphBuilder& b, Shape shape, std::vector<float> values) {
  return {&b, b.graph.add_constant(ElementType::kF32, std::move(shape), Bytes::of(std::move(values)))};
}

Term counting(GraphBuilder& b, int64_t count, size_t trailing) {
  constexpr int64_t kRow = int64_t{1} << 11;
  Shape shape(trailing + 1, 1);
  shape[0] = count;
  check_stored_shape(shape);
  if (count > kRow * kRow) {
    // Too many to keep in a table.
    const int64_t rows = ceil_div(count, kRow);
    return (counting(b, rows, 1) * kRow + counting(b, kRow)).reshape({rows * kRow}).slice(0, 0, count).reshape(shape);
  }
  b.budget.check_room(count);
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return integer_constant(b, ElementType::kI32, shape, values);
}

Term look_up(Term table, Term indices) {
  const Term rows = indices.rank() == 0 ? indices.reshape({1}) : indices;
  Shape along(rows.rank(), 1);
  along.back() = table.shape()[0];
  return table.reshape(along).emit(op::Gather{rows.rank() - 1}, rows).reshape(indices.shape());
}

Term in_full_precision(Term x) { return is_float(x.type()) ? x.bits_as(ElementType::kI32).bits_as(x.type()) : x; }

}  // namespace litefuse::lowering

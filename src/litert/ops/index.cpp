// The ops that take or give indices at run time.
#include <array>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/sorting.h"
#include "graph/infer.h"
#include "litert/lower/packed_weights.h"
#include "litert/lower/rule_tables.h"
#include "tensor/elements.h"

namespace litefuse::lowering {
namespace {

using enum Function;
constexpr ElementType kIndex = ElementType::kI32;

int64_t count_between(const Shape& shape, int64_t begin, int64_t end) {
  return element_count(Shape(shape.begin() + begin, shape.begin() + end));
}

// [before, along, after]
TensorId around_axis(GraphBuilder& b, TensorId x, int64_t axis) {
  const Shape shape = b.shape(x);
  return b.reshape(x, {count_between(shape, 0, axis), shape[axis], count_between(shape, axis + 1, b.rank(x))});
}

// `limits` broadcast against the indices.
TensorId checked_indices(GraphBuilder& b, TensorId indices, const Shape& limits) {
  if (is_float(b.type(indices)) || b.type(indices) == ElementType::kBool)
    reject("the indices are {}", name(b.type(indices)));
  const TensorId wide = b.cast(indices, byte_size(b.type(indices)) > 4 ? ElementType::kI64 : kIndex);
  const Shape shape = limits.size() == 1 ? Shape{} : Shape{std::ssize(limits)};
  const TensorId ends = b.graph.add_constant(b.type(wide), shape, from_integers(b.type(wide), limits));
  b.forbid(b.apply(kMax, b.apply_scalar(kLess, wide, 0), b.apply(kLessEqual, ends, wide)), "an index is out of range");
  return b.cast(wide, kIndex);
}

TensorId gather_along(GraphBuilder& b, TensorId values, TensorId indices, int64_t axis, int64_t batch_axes) {
  Shape shape = b.shape(values);
  const Shape picked = b.shape(indices);
  if (batch_axes > axis || !std::equal(shape.begin(), shape.begin() + batch_axes, picked.begin())) {
    reject("{} batch axes do not fit the shapes {} and {}", batch_axes, to_string(shape), to_string(picked));
  }
  const int64_t batch = count_between(shape, 0, batch_axes);
  const int64_t inner = count_between(shape, axis + 1, std::ssize(shape));
  Shape rows = {batch, count_between(shape, batch_axes, axis), shape[axis]};
  Shape index_shape = {batch, 1, count_between(picked, batch_axes, std::ssize(picked))};
  if (inner != 1) {
    rows.push_back(inner);
    index_shape.push_back(1);
  }
  const TensorId result = b.emit(op::Gather{2}, {b.reshape(values, rows), b.reshape(indices, index_shape)});
  shape.insert(shape.erase(shape.begin() + axis), picked.begin() + batch_axes, picked.end());
  return b.reshape(result, shape);
}

Results gather(const Node& node) {
  GraphBuilder& b = node.builder;
  const int64_t axis = resolve_axis(node.options.axis, b.rank(node.input(0)));
  const int64_t rank = b.rank(node.input(1));
  const int64_t batch_axes = node.options.batch_dims + (node.options.batch_dims < 0 ? rank : 0);
  if (batch_axes < 0 || batch_axes > rank)
    reject("batch_dims is {}, but the indices have rank {}", node.options.batch_dims, rank);
  const TensorId indices = checked_indices(b, node.input(1), {node.shape(0)[axis]});
  if (node.packed_weights != nullptr) return unpack_rows(*node.packed_weights, {&b, indices}).id;
  // One constant index is a slice, which costs no kernel.
  if (b.graph.is_constant(indices) && rank == 0 && batch_axes == 0) {
    Shape shape = node.shape(0);
    shape.erase(shape.begin() + axis);
    return b.reshape(b.slice(node.input(0), axis, node.integer(1), 1), shape);
  }
  return gather_along(b, node.input(0), indices, axis, batch_axes);
}

Results embedding_lookup(const Node& node) {
  GraphBuilder& b = node.builder;
  if (b.rank(node.input(1)) < 2)
    reject("the table has shape {} but must have rank 2 or more", to_string(node.shape(1)));
  const TensorId indices = checked_indices(b, node.input(0, 1), {node.shape(1)[0]});
  return node.packed_weights != nullptr ? unpack_rows(*node.packed_weights, {&b, indices}).id
                                        : gather_along(b, node.input(1), indices, 0, 0);
}

// Flattens indices whose last axis holds coordinates along the leading axes of `shape`.
TensorId flat_indices(GraphBuilder& b, TensorId indices, const Shape& shape) {
  Shape outer = b.shape(indices);
  if (outer.empty() || outer.back() < 1 || outer.back() > std::ssize(shape)) {
    reject("indices of shape {} do not fit the shape {}", to_string(outer), to_string(shape));
  }
  const Shape limits(shape.begin(), shape.begin() + outer.back());
  const TensorId strides = b.graph.add_constant(kIndex, {outer.back()}, from_integers(kIndex, dense_strides(limits)));
  const TensorId terms = b.apply(kMul, checked_indices(b, indices, limits), strides);
  outer.pop_back();
  return b.reshape(b.reduce(Reduction::kSum, terms, {std::ssize(outer)}), outer);
}

Results gather_nd(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape shape = node.shape(0);
  const TensorId positions = flat_indices(b, node.input(1), shape);
  const int64_t index_rank = node.shape(1).back();
  Shape rows(shape.begin() + index_rank - 1, shape.end());
  rows[0] = count_between(shape, 0, index_rank);
  return gather_along(b, b.reshape(node.input(0), rows), positions, 0, 0);
}

// Scatter-add without atomics. Both forms give each of `rows` the sum of the updates that name it.
// `positions` is [updates] and `values` is [updates, width].
Term sum_by_comparing(Term positions, Term values, int64_t rows) {
  const Term is_named = equal(counting(*positions.builder, rows, 2), positions.reshape({positions.shape()[0], 1}));
  return select(is_named, values, 0).reduce(Reduction::kSum, 1);
}

Term sum_by_sorting(Term positions, Term values, int64_t rows) {
  const int64_t updates = positions.shape()[0];
  const Term order = indices_of_largest(positions.apply(kNeg).reshape({1, updates}), updates).reshape({updates, 1});
  const Term sorted = positions.reshape({updates, 1}).emit(op::Gather{0}, order);
  const ElementType type = values.type();
  // The last update of each run of equal positions gets the run's sum.
  Term sums = in_full_precision((byte_size(type) < 4 ? values.to(kIndex) : values).emit(op::Gather{0}, order));
  const Term numbers = counting(*positions.builder, updates, 1);
  for (int64_t distance = 1; distance < updates; distance *= 2) {
    const Term is_same = equal(sorted.slice(0, 0, updates - distance).pad(0, distance, 0, -1), sorted);
    // A gather reads the sums that were stored, where a slice would compute them again.
    sums = sums + select(is_same, sums.emit(op::Gather{0}, numbers - distance), 0);
  }
  // A binary search finds that update for each row.
  const Term wanted = counting(*positions.builder, rows, 1);
  Term last = wanted.scalar(0).reshape({1, 1});
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(updates))); step > 0; step /= 2) {
    const Term further = min(last + step, updates - 1);
    last = select(sorted.emit(op::Gather{0}, further) > wanted, last, further);
  }
  const Term is_named = equal(sorted.emit(op::Gather{0}, last), wanted);
  return select(is_named, sums.emit(op::Gather{0}, last), 0).to(type);
}

Results scatter_nd(const Node& node) {
  constexpr int64_t kMaxPairs = int64_t{1} << 24;
  GraphBuilder& b = node.builder;
  const Shape shape = node.integers(2);
  check_shape(shape);
  const Term named{&b, flat_indices(b, node.input(0), shape)};
  const int64_t index_rank = node.shape(0).back();
  const int64_t updates = element_count(named.shape());
  const Term values = Term{&b, node.input(1)}.reshape({updates, count_between(shape, index_rank, std::ssize(shape))});
  const auto sum = updates <= 4 || element_count(shape) <= kMaxPairs / updates ? sum_by_comparing : sum_by_sorting;
  return sum(named.reshape({updates}), values, count_between(shape, 0, index_rank)).reshape(shape).id;
}

Results dynamic_update_slice(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape target = node.shape(0);
  const Shape part = node.builder.shape(node.input(1, std::ssize(target)));
  if (node.shape(2) != Shape{std::ssize(target)}) reject("the start has shape {}", to_string(node.shape(2)));
  TensorId spread = node.input(1);
  TensorId inside = b.scalar(ElementType::kBool, 1);
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    if (part[axis] > target[axis]) reject("the update {} does not fit in {}", to_string(part), to_string(target));
    if (part[axis] == target[axis]) continue;
    const TensorId start =
        b.cast(b.clamp(b.slice(node.input(2), 0, axis, 1), 0, static_cast<double>(target[axis] - part[axis])), kIndex);
    Shape along(target.size(), 1);
    along[axis] = target[axis];
    const TensorId from = b.reshape(b.apply(kSub, counting(b, target[axis], 0).id, start), along);
    const TensorId clamped = b.clamp(from, 0, static_cast<double>(part[axis] - 1));
    inside = b.apply(kMin, inside, b.apply(kEqual, from, clamped));
    spread = b.emit(op::Gather{axis}, {spread, clamped});
  }
  return b.select(inside, spread, node.input(0));
}

Results one_hot(const Node& node) {
  GraphBuilder& b = node.builder;
  Shape shape = node.shape(0);
  const int64_t axis = resolve_axis(node.options.axis, std::ssize(shape) + 1);
  if (node.integer(1) < 0) reject("the depth is negative");
  const TensorId positions = b.cast(counting(b, node.integer(1), shape.size() - axis).id, b.type(node.input(0)));
  shape.insert(shape.begin() + axis, 1);
  const TensorId hot = b.apply(kEqual, b.reshape(node.input(0), shape), positions);
  return b.select(hot, b.reshape(node.input(2), {}), b.reshape(node.input(3), {}));
}

template <Reduction kReduction>
Results arg_extreme(const Node& node) {
  GraphBuilder& b = node.builder;
  Shape shape = node.shape(0);
  const int64_t axis = resolve_axis(node.integer(1), std::ssize(shape));
  const Term x{&b, node.input(0)};
  // As in LiteRT, a NaN never wins, and a row of nothing else gives 0.
  const double worst = kReduction == Reduction::kMax ? -HUGE_VAL : HUGE_VAL;
  const Term numbers = is_float(x.type()) ? select(equal(x, x), x, worst) : x;
  const Term is_extreme = equal(x, numbers.reduce(kReduction, axis));
  const Term first =
      select(is_extreme, counting(b, shape[axis], shape.size() - 1 - axis), shape[axis]).reduce(Reduction::kMin, axis);
  const Term index = select(first < shape[axis], first, 0);
  shape.erase(shape.begin() + axis);
  return index.to(node.output_type()).reshape(shape).id;
}

Results top_k(const Node& node) {
  const Term x{&node.builder, node.input(0)};
  Shape shape = x.shape();
  const int64_t length = shape.at(resolve_axis(-1, x.rank()));
  const int64_t count = node.integer(1);
  if (count < 0 || count > length) reject("k is {} but must be from 0 to {}", count, length);
  shape.back() = count;
  if (element_count(shape) == 0) {
    const Term none = x.slice(-1, 0, count);
    return std::vector{none.id, none.to(node.output_type(1)).id};
  }
  const Term rows = x.reshape({element_count(x.shape()) / length, length});
  const Term positions = indices_of_largest(rows, count);
  return std::vector{rows.emit(op::Gather{1}, positions).reshape(shape).id,
                     positions.to(node.output_type(1)).reshape(shape).id};
}

Results reverse_sequence(const Node& node) {
  GraphBuilder& b = node.builder;
  const Term x{&b, node.input(0)};
  const int64_t time = resolve_axis(node.options.seq_dim, x.rank());
  const int64_t batch = resolve_axis(node.options.batch_dim, x.rank());
  if (time == batch) reject("the axes of time and of the batch are both {}", time);
  Shape along(x.rank(), 1);
  along[batch] = x.shape()[batch];
  const Term lengths = x.with(checked_indices(b, node.input(1, 1), {x.shape()[time] + 1})).reshape(along);
  const Term steps = counting(b, x.shape()[time], x.rank() - 1 - time);
  const Term is_reversed = steps < lengths;
  return x.emit(op::Gather{time}, select(is_reversed, lengths - 1 - steps, steps)).id;
}

// Along axis 1 of [before, length, after]: the sums within short blocks, plus those of all earlier blocks.
Term running_sums(Term x, bool is_exclusive) {
  constexpr int64_t kBlock = 32;
  const Shape shape = x.shape();
  const int64_t block = std::min(shape[1], kBlock);
  const int64_t blocks = ceil_div(shape[1], block);
  const Term terms = x.pad(1, 0, blocks * block - shape[1]).reshape({shape[0], blocks, 1, block, shape[2]});
  const Term ends = counting(*x.builder, block, 2) + (is_exclusive ? 0 : 1);
  Term sums = select(counting(*x.builder, block, 1) < ends, terms, 0).reduce(Reduction::kSum, 3);
  if (blocks > 1) {
    const Term totals = terms.reduce(Reduction::kSum, 3);
    sums = sums + running_sums(totals.reshape({shape[0], blocks, shape[2]}), true).reshape(totals.shape());
  }
  return sums.reshape({shape[0], blocks * block, shape[2]}).slice(1, 0, shape[1]);
}

Results cumulative_sum(const Node& node) {
  GraphBuilder& b = node.builder;
  const Term x{&b, around_axis(b, node.input(0), resolve_axis(node.integer(1), b.rank(node.input(0))))};
  if (element_count(x.shape()) == 0) return node.input(0);
  const int64_t length = x.shape()[1];
  const auto flip = [&](Term y) { return node.options.reverse != 0 ? y.slice(1, length - 1, length, -1) : y; };
  return flip(running_sums(flip(x), node.options.exclusive != 0)).reshape(node.shape(0)).id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"ARG_MAX", arg_extreme<Reduction::kMax>, Trait::kIgnoresScale},
    {"ARG_MIN", arg_extreme<Reduction::kMin>, Trait::kIgnoresScale},
    {"CUMSUM", cumulative_sum},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice, Trait::kIgnoresScale},
    {"EMBEDDING_LOOKUP", embedding_lookup, Trait::kIgnoresScale},
    {"GATHER", gather, Trait::kIgnoresScale},
    {"GATHER_ND", gather_nd, Trait::kIgnoresScale},
    {"ONE_HOT", one_hot, Trait::kIgnoresScale},
    {"REVERSE_SEQUENCE", reverse_sequence, Trait::kIgnoresScale},
    {"SCATTER_ND", scatter_nd, Trait::kIgnoresScale},
    {"TOPK_V2", top_k, Trait::kIgnoresScale},
});

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace litefuse::lowering

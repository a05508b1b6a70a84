// The ops that take or give indices at run time.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/indexing.h"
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
  const TensorId indices = checked_indices({&b, node.input(1)}, {node.shape(0)[axis]}).id;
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
  const TensorId indices = checked_indices({&b, node.input(0, 1)}, {node.shape(1)[0]}).id;
  return node.packed_weights != nullptr ? unpack_rows(*node.packed_weights, {&b, indices}).id
                                        : gather_along(b, node.input(1), indices, 0, 0);
}

Results gather_nd(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape shape = node.shape(0);
  const TensorId positions = flat_indices({&b, node.input(1)}, shape).id;
  const int64_t index_rank = node.shape(1).back();
  Shape rows(shape.begin() + index_rank - 1, shape.end());
  rows[0] = count_between(shape, 0, index_rank);
  return gather_along(b, b.reshape(node.input(0), rows), positions, 0, 0);
}

Results dynamic_update_slice(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape target = node.shape(0);
  const Shape part = node.builder.shape(node.input(1, std::ssize(target)));
  if (node.shape(2) != Shape{std::ssize(target)}) reject("the start has shape {}", to_string(node.shape(2)));
  if (!std::ranges::equal(part, target, std::less_equal()))
    reject("the update {} does not fit in {}", to_string(part), to_string(target));
  if (b.type(node.input(1)) != b.type(node.input(0)))
    reject("the update is {} but the tensor is {}", name(b.type(node.input(1))), name(b.type(node.input(0))));
  if (part == target) return node.input(1);
  const TensorId start = node.input(2);
  const TensorId narrow = b.cast(b.type(start) == ElementType::kI64 ? b.clamp(start, 0, kMaxExtent) : start, kIndex);
  return b.emit(op::UpdateSlice{}, {node.input(0), node.input(1), narrow});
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
  const Term lengths = x.with(checked_indices({&b, node.input(1, 1)}, {x.shape()[time] + 1}).id).reshape(along);
  const Term steps = counting(b, x.shape()[time], x.rank() - 1 - time);
  const Term is_reversed = steps < lengths;
  return x.emit(op::Gather{time}, select(is_reversed, lengths - 1 - steps, steps)).id;
}

// The number of boundaries that are not above each value.
Results bucketize(const Node& node) {
  const std::vector<float>& boundaries = node.options.boundaries;
  if (!std::ranges::is_sorted(boundaries)) reject("its boundaries are not sorted");
  const Term values = Term{&node.builder, node.input(0)}.to(ElementType::kF32);
  return upper_bound(float_constant(node.builder, {std::ssize(boundaries)}, boundaries), values).id;
}

// Despite its name, a search in sorted keys. It gives their rows of values, or zeros, and whether each was found.
Results hashtable_lookup(const Node& node) {
  GraphBuilder& b = node.builder;
  const Term wanted{&b, node.input(0, 1)};
  const Term keys{&b, node.input(1, 1)};
  Shape shape = node.shape(2);
  if (shape.empty() || shape[0] == 0 || shape[0] != keys.shape()[0])
    reject("it has values of shape {} for {} keys", to_string(shape), keys.shape()[0]);
  const Term rows = max(upper_bound(keys, wanted) - 1, 0);
  const Term hits = equal(look_up(keys, rows), wanted);
  shape.assign(shape.size(), 1);
  shape[0] = wanted.shape()[0];
  const Term values = wanted.with(gather_along(b, node.input(2), rows.id, 0, 0));
  return std::vector{select(hits.reshape(shape), values, 0).id, hits.to(ElementType::kU8).id};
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
    {"BUCKETIZE", bucketize},
    {"CUMSUM", cumulative_sum},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice, Trait::kIgnoresScale},
    {"EMBEDDING_LOOKUP", embedding_lookup, Trait::kIgnoresScale},
    {"GATHER", gather, Trait::kIgnoresScale},
    {"GATHER_ND", gather_nd, Trait::kIgnoresScale},
    {"HASHTABLE_LOOKUP", hashtable_lookup, Trait::kIgnoresScale},
    {"ONE_HOT", one_hot, Trait::kIgnoresScale},
    {"REVERSE_SEQUENCE", reverse_sequence, Trait::kIgnoresScale},
    {"TOPK_V2", top_k, Trait::kIgnoresScale},
});

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace litefuse::lowering

// The ops that write or combine values at indices: scatters, segment reductions and sparse tensors.
#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "graph/build/indexing.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

Shape axes_from(const Shape& shape, int64_t first) { return {shape.begin() + first, shape.end()}; }

Shape joined(Shape leading, const Shape& trailing) {
  leading.insert(leading.end(), trailing.begin(), trailing.end());
  check_stored_shape(leading);
  return leading;
}

Term flat(Term x) { return x.reshape({element_count(x.shape())}); }

Results scatter_nd(const Node& node) {
  const Shape shape = node.integers(2);
  check_shape(shape);
  const Term positions = flat(flat_indices(input_term(node, 0), shape));
  const int64_t index_rank = node.shape(0).back();
  const Term values = input_term(node, 1).reshape({positions.shape()[0], element_count(axes_from(shape, index_rank))});
  const int64_t rows = element_count(Shape(shape.begin(), shape.begin() + index_rank));
  const Reduction reduction = values.type() == ElementType::kBool ? Reduction::kMax : Reduction::kSum;
  return scatter_reduce(reduction, positions, values, rows).reshape(shape).id;
}

// Input 1 gives a segment to each entry of the leading axes of input 0. A negative one drops the entry.
Term reduce_segments(const Node& node, Reduction reduction, int64_t segments) {
  const Term data = input_term(node, 0);
  const Term ids = input_term(node, 1);
  const Shape shape = data.shape();
  if (ids.type() != ElementType::kI32) reject("the segment ids are {} but must be int32", name(ids.type()));
  if (ids.rank() > data.rank() || Shape(shape.begin(), shape.begin() + ids.rank()) != ids.shape())
    reject("segment ids of shape {} do not fit data of shape {}", to_string(ids.shape()), to_string(shape));
  const Shape item = axes_from(shape, ids.rank());
  const Shape result = joined({segments}, item);
  node.builder.forbid((ids > segments - 1).id, "a segment id is out of range");
  const Term values = data.reshape({element_count(ids.shape()), element_count(item)});
  return scatter_reduce(reduction, flat(ids), values, segments).reshape(result);
}

template <Reduction kReduction>
Results unsorted_segments(const Node& node) {
  const Term result = reduce_segments(node, kReduction, node.integer(2));
  if (!is_float(result.type())) return result.id;
  // LiteRT starts from the extreme finite floats, not from the infinities.
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (kReduction == Reduction::kMax) return max(result, -kLargest).id;
  return kReduction == Reduction::kMin ? min(result, kLargest).id : result.id;
}

// With constant ids. Other ones decide the result's size at run time, so the host takes the op.
Results segment_sum(const Node& node) {
  node.input(1, 1);
  const std::vector<int64_t> ids = node.integers(1);
  int64_t last = -1;
  for (const int64_t id : ids) {
    if (id < 0 || (id != last && id != last + 1)) reject("the segment ids must count up from 0");
    last = id;
  }
  return reduce_segments(node, Reduction::kSum, last + 1).id;
}

Results sparse_to_dense(const Node& node) {
  const Shape shape = node.integers(1);
  check_stored_shape(shape);
  Term indices = input_term(node, 0);
  if (indices.rank() < 2) indices = indices.reshape({element_count(indices.shape()), 1});
  if (indices.rank() != 2 || indices.shape()[1] != std::ssize(shape))
    reject("indices of shape {} do not fit the shape {}", to_string(node.shape(0)), to_string(shape));
  const int64_t count = indices.shape()[0];
  const Term values = input_term(node, 2).emit(op::Broadcast{{count}}).reshape({count, 1});
  const Term base = input_term(node, 3).reshape({}).emit(op::Broadcast{{element_count(shape), 1}});
  return scatter_replace(base, flat_indices(indices, shape), values).reshape(shape).id;
}

// The inputs are ids, their coordinates in a sparse tensor, its shape, their weights, and the table. The rows of the
// table that the ids name are combined along the sparse tensor's last axis.
Results embedding_lookup_sparse(const Node& node) {
  constexpr int32_t kSum = 0;
  constexpr int32_t kMean = 1;
  constexpr int32_t kOverNorm = 2;
  const Term table = input_term(node, 4);
  const int64_t count = node.builder.shape(node.input(0, 1))[0];
  Shape bags = node.integers(2);
  if (table.rank() < 2) reject("the table has shape {} but must have rank 2 or more", to_string(table.shape()));
  if (bags.empty() || node.shape(1) != Shape{count, std::ssize(bags)} || node.shape(3) != Shape{count})
    reject("its ids, indices, shape and weights do not fit each other");
  if (node.options.combiner < kSum || node.options.combiner > kOverNorm)
    reject("combiner {} is unknown", node.options.combiner);
  bags.pop_back();
  const Shape item = axes_from(table.shape(), 1);
  const Shape result = joined(bags, item);

  const Term ids = checked_indices(input_term(node, 0), {table.shape()[0]}).reshape({count, 1});
  const Term positions = bags.empty() ? ids.scalar(0).emit(op::Broadcast{{count}})
                                      : flat_indices(input_term(node, 1).slice(1, 0, std::ssize(bags)), bags);
  const auto sum_of = [&](Term values) {
    return scatter_reduce(Reduction::kSum, positions, values, element_count(bags));
  };
  const Term weights = input_term(node, 3).reshape({count, 1});
  const Term sums = sum_of(table.reshape({table.shape()[0], element_count(item)}).emit(op::Gather{0}, ids) * weights);
  if (node.options.combiner == kSum) return sums.reshape(result).id;
  const Term divisors = node.options.combiner == kMean
                            ? sum_of(weights)
                            : sum_of(weights.apply(Function::kSquare)).apply(Function::kSqrt);
  const Term is_filled = sum_of(ids.scalar(1).emit(op::Broadcast{{count, 1}})) > 0;
  return select(is_filled, sums / divisors, 0).reshape(result).id;
}

// Puts `diagonal`, [..., n], on the main diagonal of matrices, [..., rows, columns].
TensorId with_diagonal(Term matrices, Term diagonal) {
  GraphBuilder& b = *matrices.builder;
  const int64_t columns = matrices.shape().back();
  const Term is_on_it = equal(counting(b, matrices.shape()[matrices.rank() - 2], 1), counting(b, columns));
  Shape row = diagonal.shape();
  row.insert(row.end() - 1, 1);
  return select(is_on_it, diagonal.reshape(row).pad(-1, 0, columns - row.back()), matrices).id;
}

Results matrix_diag(const Node& node) {
  const Term diagonal = input_term(node, 0);
  if (diagonal.rank() == 0) reject("its input is a scalar");
  const Shape shape = joined(diagonal.shape(), {diagonal.shape().back()});
  return with_diagonal(diagonal.scalar(0).emit(op::Broadcast{{shape.back(), shape.back()}}), diagonal);
}

Results matrix_set_diag(const Node& node) {
  Shape expected = node.shape(0);
  if (expected.size() < 2) reject("the input has shape {} but must have rank 2 or more", to_string(expected));
  expected.end()[-2] = std::min(expected.end()[-2], expected.back());
  expected.pop_back();
  if (node.shape(1) != expected)
    reject("the diagonal has shape {} but must have {}", to_string(node.shape(1)), to_string(expected));
  return with_diagonal(input_term(node, 0), input_term(node, 1));
}

constexpr auto kRules = std::to_array<Rule>({
    {"EMBEDDING_LOOKUP_SPARSE", embedding_lookup_sparse},
    {"MATRIX_DIAG", matrix_diag, Trait::kIgnoresScale},
    {"MATRIX_SET_DIAG", matrix_set_diag, Trait::kIgnoresScale},
    {"SCATTER_ND", scatter_nd, Trait::kIgnoresScale},
    {"SEGMENT_SUM", segment_sum},
    {"SPARSE_TO_DENSE", sparse_to_dense, Trait::kIgnoresScale},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<Reduction::kMax>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<Reduction::kMin>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<Reduction::kProduct>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<Reduction::kSum>},
});

}  // namespace

std::span<const Rule> scatter_rules() { return kRules; }

}  // namespace litefuse::lowering

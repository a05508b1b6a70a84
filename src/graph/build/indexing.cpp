#include "graph/build/indexing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/sorting.h"
#include "graph/infer.h"
#include "tensor/elements.h"

namespace litefuse::lowering {
namespace {

using enum Function;
constexpr ElementType kIndex = ElementType::kI32;

// Comparing every row with every update takes one kernel, and sorting takes dozens.
bool is_worth_sorting(int64_t updates, int64_t results) {
  constexpr int64_t kMaxPairs = int64_t{1} << 24;
  return updates > 4 && results > kMaxPairs / updates;
}

// The updates in a stable order of their positions. All three terms are columns.
struct SortedUpdates {
  Term order;
  Term positions;
  Term last;  // For each row, the last of the sorted updates whose position is not above it; 0 if there is none.

  SortedUpdates(Term unsorted, int64_t rows) {
    const int64_t updates = unsorted.shape()[0];
    const Term bounded = max(unsorted, -1);  // The lowest int32 has no negative.
    order = indices_of_largest(bounded.apply(kNeg).reshape({1, updates}), updates).reshape({updates, 1});
    positions = bounded.reshape({updates, 1}).emit(op::Gather{0}, order);
    last = max(upper_bound(positions.reshape({updates}), counting(*unsorted.builder, rows, 1)) - 1, 0);
  }

  Term is_named() const {
    return equal(positions.emit(op::Gather{0}, last), counting(*last.builder, last.shape()[0], 1));
  }
};

// A segmented Hillis-Steele scan leaves each run of equal positions' total in its last update.
Term reduce_sorted(Reduction reduction, const SortedUpdates& sorted, Term values) {
  const int64_t updates = values.shape()[0];
  Term totals =
      in_full_precision((byte_size(values.type()) < 4 ? values.to(kIndex) : values).emit(op::Gather{0}, sorted.order));
  const Term identity = identity_of(reduction, values).to(totals.type());
  const Term numbers = counting(*values.builder, updates, 1);
  for (int64_t distance = 1; distance < updates; distance *= 2) {
    const Term is_same =
        equal(sorted.positions.slice(0, 0, updates - distance).pad(0, distance, 0, -2), sorted.positions);
    // A gather reads the totals that were stored, where a slice would compute them again.
    totals = combine(reduction, totals, select(is_same, totals.emit(op::Gather{0}, numbers - distance), identity));
  }
  return select(sorted.is_named(), totals.emit(op::Gather{0}, sorted.last), identity).to(values.type());
}

}  // namespace

Term checked_indices(Term indices, const Shape& limits) {
  if (is_float(indices.type()) || indices.type() == ElementType::kBool)
    reject("the indices are {}", name(indices.type()));
  const Term wide = indices.to(byte_size(indices.type()) > 4 ? ElementType::kI64 : kIndex);
  const Term ends =
      integer_constant(*wide.builder, wide.type(), limits.size() == 1 ? Shape{} : Shape{std::ssize(limits)}, limits);
  const Term is_negative = wide < 0;
  wide.builder->forbid(max(is_negative, apply(kLessEqual, ends, wide)).id, "an index is out of range");
  return wide.to(kIndex);
}

Term flat_indices(Term indices, const Shape& shape) {
  Shape outer = indices.shape();
  if (outer.empty() || outer.back() < 1 || outer.back() > std::ssize(shape))
    reject("indices of shape {} do not fit the shape {}", to_string(outer), to_string(shape));
  const Shape limits(shape.begin(), shape.begin() + outer.back());
  const Term strides = integer_constant(*indices.builder, kIndex, {outer.back()}, dense_strides(limits));
  outer.pop_back();
  return (checked_indices(indices, limits) * strides).reduce(Reduction::kSum, -1).reshape(outer);
}

Term identity_of(Reduction reduction, Term like) {
  if (reduction != Reduction::kMax && reduction != Reduction::kMin)
    return like.scalar(reduction == Reduction::kProduct ? 1 : 0);
  const bool is_max = reduction == Reduction::kMax;
  const ElementType type = like.type();
  if (is_float(type)) return like.scalar(is_max ? -HUGE_VAL : HUGE_VAL);
  if (type == ElementType::kBool) return like.scalar(is_max ? 0 : 1);
  if (type == ElementType::kU8) return like.scalar(is_max ? 0 : UINT8_MAX);
  const int64_t highest = INT64_MAX >> (64 - 8 * byte_size(type));
  return integer_constant(*like.builder, type, {}, {is_max ? -highest - 1 : highest});
}

Term combine(Reduction reduction, Term x, Term y) {
  switch (reduction) {
    case Reduction::kMax: return max(x, y);
    case Reduction::kMin: return min(x, y);
    case Reduction::kProduct: return x * y;
    default: return x + y;
  }
}

Term scatter_reduce(Reduction reduction, Term positions, Term values, int64_t rows) {
  const int64_t updates = values.shape()[0];
  const Shape result = {rows, values.shape()[1]};
  const Term identity = identity_of(reduction, values);
  if (updates == 0 || element_count(result) == 0) return identity.emit(op::Broadcast{result});
  if (is_worth_sorting(updates, element_count(result))) return reduce_sorted(reduction, {positions, rows}, values);
  const Term is_named = equal(counting(*positions.builder, rows, 2), positions.reshape({updates, 1}));
  return select(is_named, values, identity).reduce(reduction, 1).reshape(result);
}

Term scatter_replace(Term base, Term positions, Term values) {
  GraphBuilder& b = *base.builder;
  const int64_t updates = values.shape()[0];
  const int64_t rows = base.shape()[0];
  if (updates == 0 || element_count(base.shape()) == 0) return base;
  if (is_worth_sorting(updates, rows)) {
    const SortedUpdates sorted(positions, rows);
    const Term winners = values.emit(op::Gather{0}, sorted.order.emit(op::Gather{0}, sorted.last));
    return select(sorted.is_named(), winners, base);
  }
  const Term last = select(equal(counting(b, rows, 1), positions), counting(b, updates), -1).reduce(Reduction::kMax, 1);
  return select(last < 0, base, values.emit(op::Gather{0}, last));
}

// The sums within short blocks, plus those of all earlier blocks.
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

// A binary search, unrolled.
Term upper_bound(Term table, Term values) {
  const int64_t size = table.shape()[0];
  Term count = values.with(values.builder->scalar(kIndex, 0));
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))); step > 0; step /= 2) {
    const Term further = min(count + step, size);
    count = select(look_up(table, further - 1) > values, count, further);
  }
  return count.emit(op::Broadcast{values.shape()});
}

Term pad_with(Term x, const Shape& before, const Shape& after, Term value) {
  if (element_count(value.shape()) != 1) reject("the value to pad with has shape {}", to_string(value.shape()));
  if (value.type() != x.type()) reject("it pads {} with {}", name(x.type()), name(value.type()));
  value = value.reshape({});
  if (const std::optional<Bytes> known = x.builder->graph.tensors[value.id].constant) {
    const double number =
        is_float(x.type()) ? known->as<float>()[0] : static_cast<double>(to_integers(x.type(), *known)[0]);
    if (is_float(x.type()) || std::abs(number) < 0x1p53) return x.emit(op::Pad{before, after, number});
  }
  // op::Pad takes a double, so a run-time value, or an int64 that a double may not hold, is concatenated instead.
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    std::vector<Term> parts = {x};
    for (const bool is_before : {true, false}) {
      Shape margin = x.shape();
      margin[axis] = (is_before ? before : after)[axis];
      if (margin[axis] > 0) parts.insert(is_before ? parts.begin() : parts.end(), value.emit(op::Broadcast{margin}));
    }
    x = concatenate(parts, axis);
  }
  return x;
}

}  // namespace litefuse::lowering

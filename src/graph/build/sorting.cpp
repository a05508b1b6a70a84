// Top-k, by sorting int64 keys. A key's high word orders as its value does, and its low word falls as its index rises.
// So no two keys of a row are equal, and ties go to the lower index.
#include "graph/build/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;

// Pads a row with keys that are below all real ones, whose low words are 2^31 or more.
Term padded(Term keys, int64_t length) {
  const Shape shape = keys.shape();
  if (length == shape[1]) return keys;
  const Term filling = counting(*keys.builder, length - shape[1]).to(kI64) - 0x1p62 - 0x1p62;
  return concatenate({keys, filling.emit(op::Broadcast{{shape[0], length - shape[1]}})}, 1);
}

// A key's rank is the number of larger ones. This takes two kernels, and time quadratic in the length.
Term largest_by_counting(Term keys, int64_t count) {
  const Shape shape = keys.shape();
  const Term across = keys.reshape({shape[0], 1, shape[1]});
  const Term ranks = (keys.reshape({shape[0], shape[1], 1}) < across).to(kI32).reduce(Reduction::kSum, 2);
  const Term is_wanted = equal(ranks.reshape(across.shape()), counting(*keys.builder, count, 1));
  const Term indices = select(is_wanted, counting(*keys.builder, shape[1]), 0).reduce(Reduction::kMax, 2);
  return keys.emit(op::Gather{1}, indices.reshape({shape[0], count}));
}

// Batcher's bitonic network, with one compare-and-swap step for each run length and distance.
Term largest_by_merging(Term keys, int64_t count) {
  const int64_t rows = keys.shape()[0];
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(keys.shape()[1])));
  keys = padded(keys, length);
  const Term partners = integer_constant(*keys.builder, kI32, {1, 2, 1}, {1, 0});
  const Term is_first = partners > 0;
  for (int64_t run = 2; run <= length; run *= 2) {
    for (int64_t distance = run / 2; distance > 0; distance /= 2) {
      const Term pairs = keys.reshape({rows * length / distance / 2, 2, distance});
      // A gather reads the keys that were stored, where a slice would compute them again.
      Term others = pairs.emit(op::Gather{1}, partners);
      if (distance == run / 2) others = others.slice(2, distance - 1, distance, -1);
      keys = select(is_first, max(pairs, others), min(pairs, others));
    }
  }
  return keys.reshape({rows, length}).slice(1, 0, count);
}

Term index_of(Term keys) { return -1 - keys.to(kI32); }

// The largest keys lie in those groups of neighbours whose maxima are the largest. `depth` bounds the recursion.
Term largest(Term keys, int64_t count, int depth) {
  constexpr int64_t kShortRow = 256;
  constexpr double kMaxPairs = 0x1p24;
  const int64_t rows = keys.shape()[0];
  const int64_t length = keys.shape()[1];
  const auto group = static_cast<int64_t>(std::sqrt(length / count));
  if (length <= kShortRow || group < 3 || depth == 0) {
    const bool is_small = static_cast<double>(rows * length) * static_cast<double>(length) <= kMaxPairs;
    return is_small || length <= 32 ? largest_by_counting(keys, count) : largest_by_merging(keys, count);
  }
  const int64_t groups = ceil_div(length, group);
  const Term grouped = padded(keys, groups * group).reshape({rows, groups, group});
  const Term maxima = grouped.reduce(Reduction::kMax, 2).reshape({rows, 1, groups});
  const Term best = largest(maxima.reshape({rows, groups}), count, depth - 1).reshape({rows, count, 1});
  const Term chosen = select(equal(best, maxima), counting(*keys.builder, groups), 0).reduce(Reduction::kMax, 2);
  return largest(grouped.emit(op::Gather{1}, chosen).reshape({rows, count * group}), count, depth - 1);
}

// `values` are int32.
Term top_indices_of_int32(Term values, int64_t count) {
  const Term indices = counting(*values.builder, values.shape()[1]).to(kI64);
  const Term keys = values.to(kI64) * 0x1p32 + (0x1p32 - 1 - indices);
  return index_of(count == 1 ? keys.reduce(Reduction::kMax, 1) : largest(keys, count, 2));
}

}  // namespace

Term indices_of_largest(Term values, int64_t count) {
  if (is_float(values.type())) {
    // A float's bits are a sign and a magnitude. The two zeros become one.
    const Term bits = values.bits_as(kI32);
    return top_indices_of_int32(select(bits < 0, INT32_MIN - bits, bits), count);
  }
  if (values.type() != kI64) return top_indices_of_int32(values.to(kI32), count);
  // A radix sort: by the low words, and then stably by the high words.
  const Term order = top_indices_of_int32(apply(Function::kXor, values.to(kI32), INT32_MIN), values.shape()[1]);
  return order.emit(op::Gather{1}, top_indices_of_int32((values.emit(op::Gather{1}, order) >> 32).to(kI32), count));
}

}  // namespace litefuse::lowering

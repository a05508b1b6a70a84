#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/node_pool.h"
#include "ir/value.h"

namespace litefuse::ir {
namespace {

Sum& sum_of(const Index& index) { return NodePool::current().sum(index.sum()); }

Index make_index(std::vector<Term> terms, int64_t offset) {
  return {NodePool::current().intern_sum(std::move(terms)), offset};
}

// The terms of `index` divided by `divisor`, which divides them all, with a new offset.
Index divide_terms(const Index& index, int64_t divisor, int64_t offset) {
  if (index.is_constant()) return offset;
  std::vector<Term> terms = sum_of(index).terms;
  for (Term& term : terms) term.factor /= divisor;
  return make_index(std::move(terms), offset);
}

// (x / d) * d + x % d is x. This undoes a reshape.
Index join_quotients(const Index& index) {
  if (index.is_constant()) return index;
  const NodePool& pool = NodePool::current();
  const std::vector<Term>& terms = sum_of(index).terms;
  for (const Term& remainder : terms) {
    if (pool.node(remainder.atom).op != Op::kIndexMod) continue;
    const Atom& parts = pool.atom(remainder.atom);
    for (const Term& quotient : terms) {
      if (pool.node(quotient.atom).op != Op::kIndexDiv || quotient.factor != remainder.factor * parts.divisor ||
          pool.node(quotient.atom).operands != pool.node(remainder.atom).operands) {
        continue;
      }
      std::vector<Term> others = terms;
      std::erase_if(others, [&](const Term& term) { return term == quotient || term == remainder; });
      return make_index(std::move(others), index.offset()) +
             Index(parts.dividend_sum, parts.dividend_offset) * remainder.factor;
    }
  }
  return index;
}

// index = whole * divisor + rest, with as much as can be in `whole`, and the least `rest` in [0, divisor).
struct Division {
  Index whole;
  Index rest;
};

Division take_whole_part(const Index& index, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : sum_of(index).terms) {
    if (term.factor % divisor == 0) {
      whole.push_back({term.atom, term.factor / divisor});
    } else {
      rest.push_back(term);
    }
  }
  const Index remaining = make_index(std::move(rest), index.offset());
  const int64_t carried = floor_div(remaining.lowest(), divisor);
  return {make_index(std::move(whole), carried), remaining - carried * divisor};
}

// index = coarse * unit + fine, where unit divides the divisor and 0 <= fine < unit: `fine` cannot carry.
struct Digits {
  int64_t unit = 1;
  Index coarse;
  Index fine;
};

Digits find_digits(const Index& index, int64_t divisor) {
  Digits best;
  for (const Term& term : sum_of(index).terms) {
    const int64_t unit = std::gcd(term.factor, divisor);
    if (unit <= best.unit) continue;
    const auto [coarse, fine] = take_whole_part(index, unit);
    if (fine.highest() < unit) best = {unit, coarse, fine};
  }
  return best;
}

Index divide_on_device(Op op, const Index& dividend, int64_t divisor) {
  const int64_t highest = op == Op::kIndexDiv ? dividend.highest() / divisor : divisor - 1;
  const int node = apply(op, {dividend.value(), Value::integer(divisor)}).node();
  return std::make_from_tuple<Index>(
      NodePool::current().define_atom(node, {0, highest, dividend.sum(), dividend.offset(), divisor}));
}

}  // namespace

Index Index::bounded(const Value& value, int64_t lowest, int64_t highest) {
  if (value.is_constant()) return static_cast<int64_t>(value.constant());
  return std::make_from_tuple<Index>(NodePool::current().define_atom(value.node(), {lowest, highest}));
}

int64_t Index::lowest() const { return offset_ + (is_constant() ? 0 : sum_of(*this).lowest); }
int64_t Index::highest() const { return offset_ + (is_constant() ? 0 : sum_of(*this).highest); }
int64_t Index::multiple() const { return is_constant() ? 0 : sum_of(*this).multiple; }

bool Index::has_negative_term() const {
  return !is_constant() && std::ranges::any_of(sum_of(*this).terms, [](const Term& term) { return term.factor < 0; });
}

Value Index::value() const {
  if (lowest() < std::numeric_limits<int32_t>::min() || highest() > std::numeric_limits<int32_t>::max()) {
    fail("a tensor is too large for 32-bit indices; use a smaller batch or input");
  }
  if (is_constant()) return Value::integer(offset_);
  Sum& sum = sum_of(*this);
  if (sum.node < 0) {
    Value total = Value::integer(0);
    for (const Term& term : sum.terms) total = Value::of_node(term.atom) * Value::integer(term.factor) + total;
    sum.node = total.node();
  }
  // The offset comes last, so that neighbouring accesses share the rest.
  return Value::of_node(sum.node) + Value::integer(offset_);
}

Index operator+(const Index& a, const Index& b) {
  const int64_t offset = a.offset() + b.offset();
  if (a.is_constant() || b.is_constant()) return {std::max(a.sum(), b.sum()), offset};
  std::vector<Term> terms = sum_of(a).terms;
  terms.insert(terms.end(), sum_of(b).terms.begin(), sum_of(b).terms.end());
  return join_quotients(make_index(std::move(terms), offset));
}

Index operator-(const Index& a, const Index& b) { return a + b * -1; }

Index operator*(const Index& a, int64_t factor) {
  if (a.is_constant() || factor == 1) return {a.sum(), a.offset() * factor};
  std::vector<Term> terms = sum_of(a).terms;
  for (Term& term : terms) term.factor *= factor;
  return make_index(std::move(terms), a.offset() * factor);
}

Index operator/(const Index& a, int64_t divisor) {
  if (a.is_constant()) return floor_div(a.offset(), divisor);
  const auto [whole, rest] = take_whole_part(a, divisor);
  if (rest.highest() < divisor) return whole;
  if (const Digits digits = find_digits(rest, divisor); digits.unit > 1) {
    return whole + digits.coarse / (divisor / digits.unit);
  }
  return whole + divide_on_device(Op::kIndexDiv, rest, divisor);
}

Index operator%(const Index& a, int64_t divisor) {
  if (a.is_constant()) return a.offset() - floor_div(a.offset(), divisor) * divisor;
  const Index rest = take_whole_part(a, divisor).rest;
  if (rest.highest() < divisor) return rest;
  if (const Digits digits = find_digits(rest, divisor); digits.unit > 1) {
    return digits.coarse % (divisor / digits.unit) * digits.unit + digits.fine;
  }
  return divide_on_device(Op::kIndexMod, rest, divisor);
}

Value operator<(const Index& a, const Index& b) {
  const Index difference = a - b;
  if (difference.highest() < 0 || difference.lowest() >= 0) return Value::boolean(difference.highest() < 0);
  // One form for each condition, so that the lanes of a vector share their guard.
  const int64_t unit = difference.multiple();
  const int64_t bound = ceil_div(-difference.offset(), unit);
  if (sum_of(difference).terms.front().factor > 0) {
    return divide_terms(difference, unit, 0).value() < Value::integer(bound);
  }
  return Value::integer(-bound) < divide_terms(difference, -unit, 0).value();
}

Index clamp(const Index& a, int64_t lowest, int64_t highest) {
  if (a.lowest() >= lowest && a.highest() <= highest) return a;
  if (a.highest() <= lowest || lowest == highest) return lowest;
  if (a.lowest() >= highest) return highest;
  Value clamped = a.value();
  if (a.lowest() < lowest) clamped = max(clamped, Value::integer(lowest));
  if (a.highest() > highest) clamped = min(clamped, Value::integer(highest));
  return Index::bounded(clamped, std::max(a.lowest(), lowest), std::min(a.highest(), highest));
}

}  // namespace litefuse::ir

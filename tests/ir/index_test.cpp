// Random index expressions, simplified by the builder, against plain arithmetic at every thread and group.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/node_pool.h"
#include "selftest/net.h"

namespace litefuse::ir {
namespace {

// Gives a node's value in one thread.
class Interpreter {
 public:
  Interpreter(int64_t thread, int64_t group) : thread_(thread), group_(group) {}

  int64_t evaluate(int id) {
    if (id < 0) return 0;
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const int64_t value = compute(NodePool::current().node(id));
    return values_[id] = value;
  }

 private:
  int64_t compute(const Node& node) {
    const int64_t a = evaluate(node.operands[0]);
    const int64_t b = evaluate(node.operands[1]);
    switch (node.op) {
      case Op::kConstant: return node.integer;
      case Op::kThreadId: return thread_;
      case Op::kWorkgroupId: return group_;
      case Op::kAdd: return a + b;
      case Op::kSub: return a - b;
      case Op::kMul: return a * b;
      case Op::kMin: return std::min(a, b);
      case Op::kMax: return std::max(a, b);
      case Op::kLess: return a < b ? 1 : 0;
      case Op::kAnd: return a & b;
      case Op::kIndexDiv:
      case Op::kIndexMod:
        if (a < 0 || b <= 0) internal_error("an unsigned division has a negative operand");
        return node.op == Op::kIndexDiv ? a / b : a % b;
      default: internal_error("an index holds an unexpected operation");
    }
  }

  int64_t thread_;
  int64_t group_;
  std::unordered_map<int, int64_t> values_;
};

// An index with its true value at each of the points, which count threads within groups.
struct Expression {
  Index index;
  std::vector<int64_t> truth;
};

template <typename Truth>
Expression derive(const Index& index, const Expression& a, const Expression& b, const Truth& truth) {
  Expression result = {index, a.truth};
  for (size_t i = 0; i < a.truth.size(); ++i) result.truth[i] = truth(a.truth[i], b.truth[i]);
  return result;
}

Expression combine(test::Random& random, const Expression& a, const Expression& b) {
  const auto n = random.pick<int64_t>({1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16});
  const int64_t c = random.between(-20, 20);
  const auto mod = [n](int64_t x) { return x - floor_div(x, n) * n; };
  const Index& x = a.index;
  switch (random.between(0, 8)) {
    case 0: return derive(x + c, a, b, [&](int64_t p, int64_t) { return p + c; });
    case 1: return derive(x * c, a, b, [&](int64_t p, int64_t) { return p * c; });
    case 2: return derive(x - b.index, a, b, std::minus());
    case 3: return derive(x * n + b.index, a, b, [&](int64_t p, int64_t q) { return p * n + q; });
    case 4: return derive(x * n + b.index % n, a, b, [&](int64_t p, int64_t q) { return p * n + mod(q); });
    case 5: return derive(x / n, a, b, [&](int64_t p, int64_t) { return floor_div(p, n); });
    case 6: return derive(x % n, a, b, [&](int64_t p, int64_t) { return mod(p); });
    case 7: return derive(x / n * (n * c) + b.index + x % n * c, a, b, [&](int64_t p, int64_t q) { return p * c + q; });
    default:
      return derive(clamp(x, c, c + n - 1), a, b, [&](int64_t p, int64_t) { return std::clamp(p, c, c + n - 1); });
  }
}

// Checks the value, the range, the multiple and two comparisons.
bool agrees(const Expression& a, const Expression& other, int64_t bound, int threads) {
  const Index& x = a.index;
  const int value = x.value().node();
  const int less = (x < other.index).node();
  const int inside = within(x, bound, bound + 9).node();
  for (int64_t point = 0; point < std::ssize(a.truth); ++point) {
    Interpreter interpreter(point % threads, point / threads);
    const int64_t truth = a.truth[point];
    const bool on_grid = x.multiple() == 0 ? truth == x.offset() : (truth - x.offset()) % x.multiple() == 0;
    if (interpreter.evaluate(value) != truth || truth < x.lowest() || truth > x.highest() || !on_grid ||
        (interpreter.evaluate(less) != 0) != (truth < other.truth[point]) ||
        (interpreter.evaluate(inside) != 0) != (truth >= bound && truth < bound + 9)) {
      return false;
    }
  }
  return true;
}

TEST(Index, AgreesWithPlainArithmetic) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    test::Random random(seed);
    const auto threads = random.pick<int>({1, 3, 8, 16, 32});
    const int64_t groups = random.between(1, 6);
    const KernelBuilder k("indices", threads, groups);
    std::vector<Expression> expressions = {{k.thread_id()}, {k.workgroup_id()}};
    for (int64_t point = 0; point < threads * groups; ++point) {
      expressions[0].truth.push_back(point % threads);
      expressions[1].truth.push_back(point / threads);
    }
    for (int step = 0; step < 14; ++step) {
      const Expression a = random.one_in(2) ? expressions.back() : random.pick(expressions);
      const Expression b = random.pick(expressions);
      const Expression next = combine(random, a, b);
      if (std::max(next.index.highest(), -next.index.lowest()) > 1000000) continue;
      ASSERT_TRUE(agrees(next, b, random.between(-12, 12), threads)) << "seed " << seed << ", step " << step;
      expressions.push_back(next);
    }
  }
}

TEST(Index, UndoesAReshape) {
  const KernelBuilder k("indices", 64, 10);
  const Index x = k.workgroup_id() * 64 + k.thread_id();
  EXPECT_TRUE((x / 7 * 7 + x % 7).same_as(x));
  EXPECT_TRUE((x / 64).same_as(k.workgroup_id()));
  EXPECT_TRUE(((x * 4 + 3) % 4).same_as(3));
  EXPECT_TRUE((x < 640).is(1));
  EXPECT_FALSE((x < 639).is_constant());
}

TEST(Index, RefusesToOverflow) {
  const KernelBuilder k("indices", 1024, 1 << 21);
  const Index x = k.workgroup_id() * 1024 + k.thread_id();
  EXPECT_FALSE(x.value().is_constant());
  EXPECT_THROW((x + 1).value(), RunError);
}

}  // namespace
}  // namespace litefuse::ir

// Random graphs of any rank and type. All values are integers that fp16 holds, so no order of work rounds, and
// comparisons, casts and computed indices have one right answer.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

using enum ElementType;
using enum Function;

constexpr int64_t kMaxElementCount = 6000;
constexpr int64_t kLargest = 2048;
constexpr int64_t kMaxTerms = 200;  // In a sum of products of tamed values.
constexpr int64_t kTamed = 3;

// A tensor, and a bound on the size of its values.
struct Whole {
  TensorId id;
  int64_t bound;
};

class ExactGraph {
 public:
  explicit ExactGraph(Net& net) : n_(net), random_(net.random()) {}

  TensorId build() {
    Shape shape(random_.between(1, 4));
    for (int64_t& extent : shape) extent = random_.between(1, 7);
    shape.back() = random_.pick<int64_t>({1, 3, 4, 8, 13, 16, 32});
    made_.push_back({n_.input_of(shape, numbers(shape, 9)), 9});
    for (int64_t steps = random_.between(3, 12); steps > 0; --steps) {
      const Whole next = step(random_.one_in(4) ? random_.pick(made_) : made_.back());
      if (element_count(n_.shape(next.id)) > kMaxElementCount) continue;
      made_.push_back(next);
      if (random_.one_in(7)) n_.output(cast(next.id, kF32));
    }
    return cast(made_.back().id, kF32);
  }

 private:
  Whole step(Whole x) {
    using G = ExactGraph;
    static constexpr std::array kSteps = {&G::combine, &G::combine, &G::choose,  &G::choose,   &G::function, &G::divide,
                                          &G::retype,  &G::reduce,  &G::arg_max, &G::gather,   &G::move,     &G::move,
                                          &G::move,    &G::concat,  &G::product, &G::convolve, &G::convolve, &G::pool};
    return (this->*kSteps.at(random_.between(0, kSteps.size() - 1)))(x);
  }

  ElementType type(TensorId x) const { return n_.graph().tensors[x].type; }
  int64_t rank(TensorId x) const { return std::ssize(n_.shape(x)); }
  int64_t draw_axis(TensorId x) { return random_.between(0, rank(x) - 1); }

  std::vector<float> numbers(const Shape& shape, int64_t bound) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = static_cast<float>(random_.between(-bound, bound));
    return values;
  }

  TensorId cast(TensorId x, ElementType to) { return type(x) == to ? x : n_.op(op::Elementwise{kCast, to}, {x}); }
  TensorId with(Function function, TensorId x, int64_t y) { return n_.apply(function, x, n_.whole(type(x), {}, {y})); }
  TensorId select(TensorId condition, TensorId x, TensorId y) {
    return n_.op(op::Elementwise{kSelect}, {condition, x, y});
  }

  TensorId constant(ElementType element, const Shape& shape, int64_t lowest, int64_t highest) {
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values) value = random_.between(lowest, highest);
    return n_.whole(element, shape, values);
  }

  // Small values, of a type that all arithmetic takes.
  Whole tame(Whole x) {
    if (byte_size(type(x.id)) < 4) x.id = cast(x.id, random_.pick<ElementType>({kF32, kI32}));
    if (x.bound <= kTamed) return x;
    if (random_.one_in(2)) return {with(kMin, with(kMax, x.id, -kTamed), kTamed), kTamed};
    return {with(kSub, with(kFloorMod, x.id, 2 * kTamed + 1), kTamed), kTamed};
  }

  TensorId tame_floats(Whole x) { return cast(tame(x).id, kF32); }

  // An earlier tensor, with its elements in another shape.
  Whole stretched(const Shape& shape, ElementType element) {
    const Whole other = tame(random_.pick(made_));
    TensorId x = cast(other.id, element);
    const int64_t have = element_count(n_.shape(x));
    const int64_t wanted = element_count(shape);
    if (n_.shape(x) == shape) return {x, other.bound};
    x = n_.reshape(x, {have});
    x = have < wanted ? n_.pad(x, {0}, {wanted - have}, 1) : n_.slice(x, 0, random_.between(0, have - wanted), wanted);
    return {n_.reshape(x, shape), kTamed};
  }

  // Tamed values that broadcast to those of `x`.
  TensorId partner(TensorId x) {
    Shape shape = n_.shape(x);
    const bool broadcasts = random_.one_in(2);
    for (int64_t& extent : shape) extent = broadcasts && random_.one_in(2) ? 1 : extent;
    return random_.one_in(3) ? constant(type(x), shape, -kTamed, kTamed) : stretched(shape, type(x)).id;
  }

  Whole combine(Whole x) {
    const auto function = random_.pick<Function>({kAdd, kSub, kMul, kMin, kMax});
    if (x.bound * kTamed + kTamed > kLargest || byte_size(type(x.id)) < 4) x = tame(x);
    return {n_.apply(function, x.id, partner(x.id)), std::max(x.bound * kTamed, x.bound + kTamed)};
  }

  TensorId condition(TensorId x) {
    const auto function = random_.pick<Function>({kLess, kLessEqual, kEqual});
    const bool is_signed = type(x) != kU8 && type(x) != kBool;
    return is_signed && random_.one_in(2) ? n_.apply(function, partner(x), x) : with(function, x, 1);
  }

  Whole choose(Whole x) {
    TensorId holds = condition(x.id);
    if (random_.one_in(4)) holds = n_.apply(random_.one_in(2) ? kMin : kMax, holds, condition(x.id));
    if (random_.one_in(4)) return {holds, 1};
    return {select(holds, x.id, constant(type(x.id), {n_.channels(x.id)}, 0, 1)), std::max<int64_t>(x.bound, 1)};
  }

  Whole function(Whole x) {
    if (type(x.id) == kF32 && random_.one_in(2)) {
      const auto rounding = random_.pick<Function>({kFloor, kCeil, kRound, kRoundAway});
      return {n_.apply(rounding, n_.mul(x.id, n_.scalar(0.25F))), x.bound};
    }
    x = tame(x);
    return {n_.apply(random_.pick<Function>({kAbs, kNeg, kSign, kSquare}), x.id), kTamed * kTamed};
  }

  Whole divide(Whole x) {
    const TensorId integers = cast(x.id, random_.pick<ElementType>({kI16, kI32, kI64}));
    const auto function = random_.pick<Function>({kDiv, kFloorDiv, kFloorMod, kShiftRight});
    return {n_.apply(function, integers, constant(type(integers), {n_.channels(x.id)}, 1, 5)), x.bound + 5};
  }

  // Narrow integers wrap around.
  Whole retype(Whole x) {
    const auto to = random_.pick<ElementType>({kF32, kF32, kI8, kU8, kI16, kI32, kI64, kBool});
    if (to != kI8 && to != kU8) return {cast(x.id, to), x.bound};
    return {cast(cast(x.id, kI32), to), 255};
  }

  Whole reduce(Whole x) {
    Axes axes;
    int64_t terms = 1;
    for (int64_t axis = 0; axis < rank(x.id); ++axis) {
      if (!random_.one_in(2) && (axis + 1 < rank(x.id) || !axes.empty())) continue;
      axes.push_back(axis);
      terms *= n_.shape(x.id)[axis];
    }
    const bool sums = terms * kTamed <= kLargest && random_.one_in(2);
    if (byte_size(type(x.id)) < 4 || (sums && x.bound * terms > kLargest)) x = tame(x);
    const Reduction extreme = random_.one_in(2) ? Reduction::kMax : Reduction::kMin;
    const Whole reduced = {n_.reduce(sums ? Reduction::kSum : extreme, x.id, axes), sums ? x.bound * terms : x.bound};
    return random_.one_in(2) ? reduced : Whole{n_.apply(kMax, x.id, reduced.id), reduced.bound};
  }

  Whole arg_max(Whole x) {
    const int64_t axis = draw_axis(x.id);
    const int64_t extent = n_.shape(x.id)[axis];
    if (extent > kLargest) return x;
    if (byte_size(type(x.id)) < 4) x = tame(x);
    Shape along(rank(x.id), 1);
    along[axis] = extent;
    std::vector<int64_t> places(extent);
    std::iota(places.begin(), places.end(), 0);
    const TensorId is_largest = n_.apply(kEqual, x.id, n_.reduce(Reduction::kMax, x.id, {axis}));
    const TensorId found = select(is_largest, n_.whole(kI32, along, places), n_.whole(kI32, {}, {extent}));
    return {n_.reduce(Reduction::kMin, found, {axis}), extent};
  }

  Whole gather(Whole x) {
    const int64_t axis = draw_axis(x.id);
    Shape shape = n_.shape(x.id);
    const int64_t extent = shape[axis];
    for (int64_t& each : shape) each = random_.one_in(2) ? 1 : each;
    shape[axis] = random_.between(1, 9);
    const TensorId places =
        random_.one_in(4) ? constant(kI32, shape, 0, extent - 1) : with(kFloorMod, stretched(shape, kI32).id, extent);
    return {n_.op(op::Gather{axis}, {x.id, places}), x.bound};
  }

  Shape refolded(int64_t count) {
    Shape shape(random_.between(1, 5), 1);
    for (int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) shape[random_.between(0, std::ssize(shape) - 1)] *= factor;
    }
    return shape;
  }

  Whole move(Whole x) {
    Shape shape = n_.shape(x.id);
    const int64_t axis = draw_axis(x.id);
    Axes first(shape.size());
    Axes second(shape.size());
    switch (random_.between(0, 4)) {
      case 0: return {n_.reshape(x.id, refolded(element_count(shape))), x.bound};
      case 1:
        std::iota(first.begin(), first.end(), 0);
        for (int64_t& each : first) std::swap(each, first[draw_axis(x.id)]);
        return {n_.transpose(x.id, first), x.bound};
      case 2: {
        const auto stride = random_.pick<int64_t>({1, 2, -1, -3});
        const int64_t skipped = random_.between(0, shape[axis] / 2);
        const int64_t count = (shape[axis] - skipped - 1) / std::abs(stride) + 1;
        return {n_.slice(x.id, axis, stride > 0 ? skipped : shape[axis] - 1 - skipped, count, stride), x.bound};
      }
      case 3:
        first[axis] = random_.between(0, 4);
        second[draw_axis(x.id)] = random_.between(1, 4);
        return {n_.pad(x.id, first, second, random_.one_in(2) ? 1 : 0), std::max<int64_t>(x.bound, 1)};
      default:
        for (int64_t& extent : shape) extent = extent == 1 ? random_.between(1, 4) : extent;
        return {n_.op(op::Broadcast{shape}, {x.id}), x.bound};
    }
  }

  Whole concat(Whole x) {
    const int64_t axis = draw_axis(x.id);
    Shape shape = n_.shape(x.id);
    shape[axis] = random_.between(1, 8);
    const TensorId other = random_.one_in(4) ? x.id : cast(stretched(shape, kI32).id, type(x.id));
    const int64_t bound = std::max(x.bound, type(x.id) == kU8 ? 255 : kTamed);
    return {n_.concat(axis, random_.one_in(2) ? std::vector{x.id, other} : std::vector{other, x.id, other}), bound};
  }

  TensorId weights(const Shape& shape) {
    return random_.one_in(4) ? stretched(shape, kF32).id : n_.constant_of(shape, numbers(shape, kTamed));
  }

  Whole product(Whole x) {
    const int64_t depth = n_.channels(x.id);
    if (rank(x.id) < 2 || depth > kMaxTerms) return x;
    const bool is_transposed = random_.one_in(2);
    const auto columns = random_.pick<int64_t>({1, 5, 8, 16, 24});
    Shape shape = n_.shape(x.id);
    shape.resize(random_.one_in(3) ? shape.size() - 2 : 0);
    shape.insert(shape.end(), {is_transposed ? columns : depth, is_transposed ? depth : columns});
    const TensorId left = tame_floats(x);
    return {n_.matmul(left, weights(shape), is_transposed), depth * kTamed * kTamed};
  }

  // Never 3 by 3, since Winograd's transforms round.
  Window draw_window(TensorId x) {
    Window window;
    for (int64_t axis = 1; axis + 1 < rank(x); ++axis) {
      const int64_t size = axis == 1 ? random_.pick<int64_t>({1, 1, 2, 4}) : random_.between(1, 3);
      window.push_back(same(size, random_.one_in(4) ? 2 : 1));
    }
    return window;
  }

  Whole convolve(Whole x) {
    if (rank(x.id) < 3) return product(x);
    const Window window = draw_window(x.id);
    const int64_t groups = random_.one_in(3) ? n_.channels(x.id) : 1;
    Shape shape = {groups > 1 ? groups : random_.pick<int64_t>({1, 5, 8, 16})};
    for (const WindowAxis& axis : window) shape.push_back(axis.size);
    shape.push_back(n_.channels(x.id) / groups);
    const int64_t terms = element_count(shape) / shape[0];
    if (terms > kMaxTerms) return x;
    const TensorId image = tame_floats(x);
    return {n_.op(op::Conv{window, groups}, {image, weights(shape)}), terms * kTamed * kTamed};
  }

  Whole pool(Whole x) {
    if (rank(x.id) < 3) return reduce(x);
    const Window window = draw_window(x.id);
    if (rank(x.id) == 4 && random_.one_in(3))
      return {n_.resize(cast(x.id, kF32), {random_.between(1, 9), 4}, {Interpolation::kNearest}), x.bound};
    if (random_.one_in(2)) return {n_.pool(Reduction::kMax, cast(x.id, kF32), window), x.bound};
    return {n_.pool(Reduction::kSum, tame_floats(x), window), kMaxTerms};
  }

  Net& n_;
  Random& random_;
  std::vector<Whole> made_;
};

}  // namespace

std::vector<Case> exact_cases(int count) {
  std::vector<Case> cases;
  cases.reserve(count);
  for (int i = 0; i < count; ++i) {
    cases.push_back({fmt::format("exact_{}", i), [](Net& n) { return ExactGraph(n).build(); }});
  }
  return cases;
}

}  // namespace litefuse::test

// Random graphs over images. Every op is well conditioned, so the usual tolerances hold.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

using enum Function;

constexpr int64_t kMaxElementCount = 20000;

class RandomGraph {
 public:
  explicit RandomGraph(Net& net) : n_(net), random_(net.random()), odd_channels_(random_.one_in(3)) {}

  TensorId build() {
    const Shape shape = {random_.pick<int64_t>({1, 1, 2, 3}), random_.between(1, 14), random_.between(1, 14),
                         random_.one_in(5) ? 3 : draw_channels()};
    images_.push_back(n_.input(shape));
    for (int64_t steps = random_.between(3, 9); steps > 0; --steps) {
      const TensorId next = step(random_.one_in(5) ? random_.pick(images_) : images_.back());
      if (element_count(n_.shape(next)) > kMaxElementCount) continue;
      images_.push_back(next);
      if (random_.one_in(8)) n_.output(next);
    }
    return images_.back();
  }

 private:
  TensorId step(TensorId x) {
    using G = RandomGraph;
    // Repeated entries are likelier.
    static constexpr std::array kSteps = {
        &G::pointwise, &G::pointwise, &G::pointwise, &G::conv,    &G::conv,          &G::depthwise, &G::depthwise,
        &G::pool,      &G::activate,  &G::combine,   &G::combine, &G::combine,       &G::gate,      &G::normalize,
        &G::concat,    &G::concat,    &G::pad,       &G::slice,   &G::transpose,     &G::reshape,   &G::resize,
        &G::upsample,  &G::mix_rows,  &G::broadcast, &G::reduce,  &G::dynamic_filter};
    return (this->*kSteps.at(random_.between(0, kSteps.size() - 1)))(x);
  }

  int64_t draw_channels() { return odd_channels_ ? random_.between(1, 21) : 4 * random_.between(1, 12); }

  // No window lies wholly in the padding.
  Window draw_window(TensorId x) {
    Window window;
    for (const int axis : {1, 2}) {
      const auto size = random_.pick<int64_t>({1, 2, 3, 3, 3, 5});
      const auto stride = random_.pick<int64_t>({1, 1, 1, 2, 3});
      const int64_t extent = n_.shape(x)[axis];
      const int64_t dilation = extent > 4 && random_.one_in(5) ? 2 : 1;
      const WindowAxis unpadded = valid(size, stride, dilation);
      window.push_back(unpadded.span() <= extent && random_.one_in(4) ? unpadded : same(size, stride, dilation));
    }
    return window;
  }

  TensorId maybe_activate(TensorId x) { return random_.one_in(2) ? activate(x) : x; }

  TensorId activate(TensorId x) {
    switch (random_.between(0, 3)) {
      case 0: return n_.relu6(x);
      case 1: return n_.scale_and_bias(x);
      case 2: return n_.apply(kPrelu, x, n_.constant({n_.channels(x)}));
      default: return n_.apply(random_.pick<Function>({kTanh, kSigmoid, kHardSwish, kGelu, kElu, kAbs}), x);
    }
  }

  TensorId pointwise(TensorId x) {
    const int64_t outputs = draw_channels();
    return maybe_activate(random_.one_in(4) ? n_.dense(x, outputs) : n_.pointwise(x, outputs));
  }

  TensorId conv(TensorId x) {
    const int64_t groups = n_.channels(x) % 2 == 0 && random_.one_in(4) ? 2 : 1;
    const int64_t outputs = groups * draw_channels();
    return maybe_activate(n_.conv(x, outputs, draw_window(x), groups));
  }

  TensorId depthwise(TensorId x) {
    const int64_t multiplier = random_.one_in(6) ? 2 : 1;
    return maybe_activate(n_.depthwise(x, draw_window(x), multiplier));
  }

  TensorId pool(TensorId x) {
    const Reduction reduction = random_.one_in(2) ? Reduction::kMax : Reduction::kMean;
    return n_.pool(reduction, x, draw_window(x));
  }

  // Another image, brought to the extents of `x` on the first `axes` axes.
  TensorId partner(TensorId x, int axes) {
    TensorId other = random_.pick(images_);
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t wanted = n_.shape(x)[axis];
      const int64_t spare = n_.shape(other)[axis] - wanted;
      if (spare > 0) other = n_.slice(other, axis, random_.between(0, spare), wanted);
      if (spare >= 0) continue;
      Axes after(4);
      after[axis] = -spare;
      other = n_.pad(other, Axes(4), after);
    }
    return other;
  }

  TensorId combine(TensorId x) {
    const auto function = random_.pick<Function>({kAdd, kAdd, kMul, kMax});
    return maybe_activate(n_.apply(function, x, partner(x, 4)));
  }

  TensorId concat(TensorId x) {
    if (random_.one_in(4)) return n_.concat(random_.between(0, 2), {partner(x, 4), x});
    return n_.concat(3, {x, partner(x, 3)});
  }

  TensorId gate(TensorId x) {
    const TensorId summary = n_.mean(x, random_.pick<Axes>({{1, 2}, {1, 2}, {1}, {2}, {3}, {0, 3}}));
    return n_.mul(x, n_.apply(kSigmoid, n_.pointwise(summary, n_.channels(x))));
  }

  // With a constant, an input or another image, of which some axes are cut to one element.
  TensorId broadcast(TensorId x) {
    TensorId other = partner(x, 4);
    for (int axis = 0; axis < 4; ++axis) {
      if (random_.one_in(2)) other = n_.slice(other, axis, 0, 1);
    }
    if (random_.one_in(2)) other = random_.one_in(2) ? n_.constant(n_.shape(other)) : n_.input(n_.shape(other));
    return random_.one_in(2) ? n_.add(other, x) : n_.mul(x, other);
  }

  TensorId reduce(TensorId x) {
    const auto reduction = random_.pick<Reduction>({Reduction::kMax, Reduction::kMin, Reduction::kMean});
    const TensorId reduced = n_.reduce(reduction, x, random_.pick<Axes>({{0}, {1}, {2}, {3}, {1, 2}, {2, 3}}));
    return random_.one_in(2) ? reduced : n_.op(op::Broadcast{n_.shape(x)}, {reduced});
  }

  TensorId dynamic_filter(TensorId x) {
    const Window window = draw_window(x);
    const Shape shape = {draw_channels(), window[0].size, window[1].size, n_.channels(x)};
    const float limit = std::sqrt(4.0F / static_cast<float>(shape[1] * shape[2] * shape[3]));
    const TensorId filter = n_.apply(kTanh, n_.input(shape, -limit, limit));
    return n_.op(op::Conv{window}, {x, filter});
  }

  TensorId normalize(TensorId x) {
    if (random_.one_in(2)) return n_.softmax(n_.apply(kTanh, x), random_.between(1, 3));
    const TensorId power = n_.mean(n_.apply(kSquare, x), {3});
    return n_.mul(x, n_.apply(kRsqrt, n_.add(power, n_.scalar(0.5F))));
  }

  TensorId pad(TensorId x) {
    const Axes before = {0, random_.between(0, 2), random_.between(0, 2), random_.one_in(4) ? 4 : 0};
    const Axes after = {0, random_.between(0, 2), random_.between(0, 2), random_.one_in(4) ? draw_channels() : 0};
    return n_.pad(x, before, after, random_.one_in(3) ? 0.5 : 0);
  }

  TensorId slice(TensorId x) {
    const int64_t axis = random_.between(0, 3);
    const int64_t extent = n_.shape(x)[axis];
    const auto step = random_.pick<int64_t>({1, 1, 2, -1, -2});
    const int64_t skipped = random_.between(0, extent / 2);
    const int64_t count = (extent - skipped - 1) / std::abs(step) + 1;
    return n_.slice(x, axis, step > 0 ? skipped : extent - 1 - skipped, count, step);
  }

  TensorId transpose(TensorId x) {
    return n_.transpose(x, random_.pick<Axes>({{0, 2, 1, 3}, {0, 3, 1, 2}, {0, 1, 3, 2}, {1, 0, 2, 3}}));
  }

  TensorId reshape(TensorId x) {
    Shape shape = n_.shape(x);
    const int64_t axis = random_.between(1, 2);
    if (random_.one_in(2)) {
      std::swap(shape[axis], shape[axis + 1]);
    } else {
      shape[axis + 1] *= std::exchange(shape[axis], 1);
    }
    return n_.reshape(x, shape);
  }

  TensorId resize(TensorId x) {
    const int64_t mode = random_.between(0, 2);
    const Sampling sampling = {random_.one_in(3) ? Interpolation::kNearest : Interpolation::kBilinear, mode == 1,
                               mode == 2};
    return n_.resize(x, {random_.between(1, 16), random_.between(1, 16)}, sampling);
  }

  TensorId upsample(TensorId x) {
    const int64_t size = random_.between(2, 4);
    const Window window(2, {size, 2, 1, (size - 2) / 2, 0});
    return n_.transposed_conv(x, draw_channels(), window, {2 * n_.shape(x)[1], 2 * n_.shape(x)[2]});
  }

  // Attention within each row of the image.
  TensorId mix_rows(TensorId x) {
    if (n_.shape(x)[2] > 64) return x;
    const TensorId scores = n_.matmul(x, n_.dense(x, n_.channels(x)), true);
    return n_.matmul(n_.softmax(n_.mul(scores, n_.scalar(1.0F / static_cast<float>(n_.channels(x)))), 3), x);
  }

  Net& n_;
  Random& random_;
  bool odd_channels_;
  std::vector<TensorId> images_;
};

}  // namespace

std::vector<Case> random_cases(int count) {
  std::vector<Case> cases;
  cases.reserve(count);
  // The name seeds the Net.
  for (int i = 0; i < count; ++i) {
    cases.push_back({fmt::format("graph_{}", i), [](Net& n) { return RandomGraph(n).build(); }});
  }
  return cases;
}

}  // namespace litefuse::test

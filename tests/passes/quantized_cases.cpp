// For the passes that rewrite 8-bit layers and the requantization between them.
#include <algorithm>
#include <cmath>

#include "passes/cases.h"

namespace litefuse::test {
namespace {

using enum ElementType;
using enum Function;

class QuantizedChain {
 public:
  explicit QuantizedChain(Net& net) : n_(net), random_(net.random()) {}

  void build() {
    // With 64 channels, a 3x3 convolution's sums pass the 2^22 below which they are converted by a bitcast.
    const int64_t channels = random_.pick<int64_t>({2, 3, 64});
    tensors_ = {narrow(cast(n_.input({1, 3, 3, channels}, -300, 300), kI32))};
    for (int64_t steps = random_.between(0, 3); steps > 0; --steps) tensors_.push_back(add_step(tensors_.back()));
    n_.output(random_.one_in(3) ? tensors_.back()
                                : widen(tensors_.back(), random_.pick<ElementType>({kF32, kI32, kI64})));
  }

 private:
  ElementType type(TensorId x) const { return n_.graph().tensors[x].type; }
  TensorId cast(TensorId x, ElementType to) { return n_.op(op::Elementwise{kCast, to}, {x}); }

  TensorId integers(ElementType type, const Shape& shape, int64_t lowest, int64_t highest) {
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values) value = random_.between(lowest, highest);
    return n_.whole(type, shape, values);
  }

  // The operand is nearly always one number.
  TensorId with_number(Function function, TensorId x, int64_t value) {
    const bool varies = random_.one_in(20);
    return n_.apply(function, x, integers(type(x), {varies ? n_.channels(x) : 1}, value - (varies ? 9 : 0), value));
  }

  // Adds a zero point, clamps and casts. Near misses lack a bound, or have one that the type cannot hold.
  TensorId narrow(TensorId x) {
    const auto to = random_.pick<ElementType>({kI8, kI8, kI8, kU8, kU8, kU8, kI16});
    const int64_t least = to == kU8 ? 0 : -128;
    const int64_t zero_point = random_.pick<int64_t>({least, 0, random_.between(least, least + 255), 300});
    if (zero_point != 0) x = with_number(kAdd, x, zero_point);
    const auto lowest = random_.pick<int64_t>({least, least, least, zero_point, zero_point, least + 40, least - 1});
    const int64_t highest = least + random_.pick<int64_t>({255, 255, 255, 255, 200, 30, 256});
    if (!random_.one_in(15)) x = with_number(kMax, x, lowest);
    if (!random_.one_in(15)) x = with_number(kMin, x, highest);
    return cast(x, to);
  }

  TensorId widen(TensorId x, ElementType to) {
    x = cast(x, to);
    if (to == kF32 && random_.one_in(15)) return n_.sub(x, n_.scalar(random_.pick<float>({0.5F, 256})));
    return random_.one_in(3) ? x : with_number(kSub, x, random_.pick<int64_t>({-128, 3, 128, 255}));
  }

  // By about 2^-bits. Other factors are zero, negative, above one, or so small that nothing is left.
  TensorId rescale(TensorId x, int64_t bits) {
    const Shape shape = {random_.one_in(2) ? n_.channels(x) : 1};
    std::vector<int64_t> mantissas(shape[0]);
    std::vector<int64_t> shifts(shape[0]);
    for (int64_t i = 0; i < shape[0]; ++i) {
      // A mantissa of one half makes ties, on which the two roundings differ.
      mantissas[i] = random_.one_in(3) ? 1 << 30 : random_.between(1 << 30, INT32_MAX);
      shifts[i] = -std::max<int64_t>(bits + random_.between(-1, 1), 1);
    }
    if (random_.one_in(6)) mantissas[0] = random_.pick<int64_t>({0, 0, -mantissas[0], INT32_MAX});
    if (random_.one_in(6)) shifts[0] = random_.pick<int64_t>({1, 0, -1, -31, -32});
    return n_.op(op::Elementwise{kRescale}, {x, n_.whole(kI32, shape, mantissas), n_.whole(kI32, shape, shifts)});
  }

  TensorId convolve(TensorId x) {
    const int64_t size = random_.pick<int64_t>({1, 3});
    const int64_t channels = n_.channels(x);
    const int64_t groups = random_.one_in(4) ? channels : 1;
    const int64_t largest = random_.pick<int64_t>({2, 127});
    const Shape shape = {groups == 1 ? 3 : groups, size, size, channels / groups};
    const TensorId filter = integers(kF32, shape, -largest, largest);
    TensorId sums = cast(n_.op(op::Conv{{same(size), same(size)}, groups}, {widen(x, kF32), filter}), kI32);
    const int64_t bias = random_.pick<int64_t>({0, 1000, 1000, 1000, INT32_MAX});
    if (bias > 0) sums = n_.add(sums, integers(kI32, {shape[0]}, -bias, bias));
    return rescale(sums, std::ilogb(static_cast<double>(largest * size) * std::sqrt(shape[3])));
  }

  TensorId add_step(TensorId x) {
    switch (random_.between(0, 7)) {
      case 0:
      case 1: return narrow(widen(x, kI32));
      case 2: return narrow(rescale(random_.one_in(2) ? widen(x, kI32) : cast(widen(x, kF32), kI32), 1));
      case 3: {
        const TensorId earlier = random_.pick(tensors_);
        const TensorId other = widen(n_.shape(earlier) == n_.shape(x) ? earlier : x, kI32);
        return narrow(n_.add(widen(x, kI32), other));
      }
      case 4: return n_.transpose(x, {0, 2, 1, 3});
      default: return narrow(convolve(x));
    }
  }

  Net& n_;
  Random& random_;
  std::vector<TensorId> tensors_;  // The 8-bit ones so far.
};

// Near misses have a range too wide for a byte, weights too large for one, or padding where zero is no byte.
void layers_of_bytes(Net& n) {
  Random& random = n.random();
  const auto cast = [&](TensorId x, ElementType to) { return n.op(op::Elementwise{kCast, to}, {x}); };
  const auto lowest = random.pick<float>({0, 0, 5, -128, -3, -255});
  TensorId x = cast(cast(n.input({1, 3, 3, random.pick<int64_t>({16, 32, 32, 24})}, -300, 300), kI32), kF32);
  x = n.apply(kMin, n.apply(kMax, x, n.scalar(lowest)), n.scalar(lowest + random.pick<float>({255, 255, 250, 256})));
  for (int64_t layers = random.between(1, 2); layers > 0; --layers) {
    const TensorId part = n.channels(x) == 32 && random.one_in(2) ? n.slice(x, 3, 16, 16) : x;
    const int64_t size = random.pick<int64_t>({0, 1, 3});
    const Shape shape = size == 0 ? Shape{5, n.channels(part)} : Shape{5, size, size, n.channels(part)};
    std::vector<int64_t> codes(element_count(shape));
    for (int64_t& code : codes) code = random.between(-128, 127);
    if (random.one_in(8)) codes[0] = 128;
    const TensorId weights = n.whole(kF32, shape, codes);
    const WindowAxis axis = random.one_in(2) ? same(size) : valid(size);
    n.output(size == 0 ? n.matmul(n.reshape(part, {9, n.channels(part)}), weights, true)
                       : n.op(op::Conv{{axis, axis}}, {part, weights}));
  }
}

}  // namespace

std::vector<PassCase> quantized_pass_cases() {
  return {{.pass = "shorten_requantization", .build = [](Net& n) { QuantizedChain(n).build(); }, .graphs = 1500},
          {.pass = "multiply_bytes",
           .build = layers_of_bytes,
           .options = {.int8 = passes::Int8Limits{1, 1}},
           .graphs = 300,
           .finite_only = true}};
}

}  // namespace litefuse::test

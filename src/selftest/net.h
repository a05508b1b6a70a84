#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "graph/graph.h"

namespace litefuse::test {

// Unlike the standard distributions, this gives the same numbers with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
  }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  std::vector<float> floats(int64_t count, float lowest, float highest);

 private:
  std::mt19937_64 engine_;
};

// Padded to give ceil(extent / stride) outputs.
WindowAxis same(int64_t size, int64_t stride = 1, int64_t dilation = 1);
WindowAxis valid(int64_t size, int64_t stride = 1, int64_t dilation = 1);

using Window = std::vector<WindowAxis>;
using Axes = std::vector<int64_t>;

// Builds a graph, with random weights and input values, in few words. Weights keep activations near 1.
class Net {
 public:
  explicit Net(uint64_t seed) : random_(seed) {}

  const Graph& graph() const { return graph_; }
  const std::vector<std::vector<float>>& input_values() const { return input_values_; }
  Shape shape(TensorId x) const { return graph_.shape(x); }
  int64_t channels(TensorId x) const { return graph_.shape(x).back(); }
  Random& random() { return random_; }

  TensorId input(const Shape& shape, float lowest = -1, float highest = 1);
  TensorId input_of(const Shape& shape, std::vector<float> values);
  TensorId constant(const Shape& shape, float lowest = -1, float highest = 1);
  TensorId constant_of(const Shape& shape, std::vector<float> values) {
    return graph_.add_constant(ElementType::kF32, shape, Bytes::of(std::move(values)));
  }
  TensorId constant_from(const Shape& shape, Bytes floats) {
    return graph_.add_constant(ElementType::kF32, shape, std::move(floats));
  }
  TensorId whole(ElementType type, const Shape& shape, const std::vector<int64_t>& values);
  TensorId scalar(float value) { return graph_.add_scalar(value); }
  TensorId weights(const Shape& shape, int64_t terms_in_sum);
  TensorId output(TensorId x);

  TensorId op(op::Attributes attributes, std::vector<TensorId> inputs);
  TensorId apply(Function function, TensorId x) { return op(op::Elementwise{function}, {x}); }
  TensorId apply(Function function, TensorId x, TensorId y) { return op(op::Elementwise{function}, {x, y}); }
  TensorId add(TensorId x, TensorId y) { return apply(Function::kAdd, x, y); }
  TensorId sub(TensorId x, TensorId y) { return apply(Function::kSub, x, y); }
  TensorId mul(TensorId x, TensorId y) { return apply(Function::kMul, x, y); }
  TensorId relu(TensorId x) { return apply(Function::kMax, x, scalar(0)); }
  TensorId relu6(TensorId x) { return apply(Function::kMin, relu(x), scalar(6)); }
  TensorId bias(TensorId x) { return add(x, constant({channels(x)}, -0.3F, 0.3F)); }
  TensorId scale_and_bias(TensorId x) { return bias(mul(x, constant({channels(x)}, 0.5F, 1.5F))); }

  // These four include a bias.
  TensorId conv(TensorId x, int64_t outputs, const Window& window, int64_t groups = 1);
  TensorId depthwise(TensorId x, const Window& window, int64_t multiplier = 1);
  TensorId transposed_conv(TensorId x, int64_t outputs, const Window& window, const Shape& size);
  TensorId dense(TensorId x, int64_t outputs);
  TensorId pointwise(TensorId x, int64_t outputs) { return conv(x, outputs, Window(shape(x).size() - 2)); }

  TensorId matmul(TensorId a, TensorId b, bool transpose_b = false) { return op(op::MatMul{transpose_b}, {a, b}); }
  TensorId pool(Reduction reduction, TensorId x, const Window& window) { return op(op::Pool{reduction, window}, {x}); }
  TensorId reduce(Reduction reduction, TensorId x, const Axes& axes) { return op(op::Reduce{reduction, axes}, {x}); }
  TensorId mean(TensorId x, const Axes& axes) { return reduce(Reduction::kMean, x, axes); }
  TensorId resize(TensorId x, const Shape& size, Sampling sampling = {}) { return op(op::Resize{sampling, size}, {x}); }
  TensorId softmax(TensorId x, int64_t axis);
  TensorId layer_norm(TensorId x);

  TensorId reshape(TensorId x, const Shape& shape) { return op(op::Reshape{shape}, {x}); }
  TensorId transpose(TensorId x, const Axes& order) { return op(op::Transpose{order}, {x}); }
  TensorId slice(TensorId x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
  TensorId pad(TensorId x, const Axes& before, const Axes& after, double value = 0);
  TensorId concat(int64_t axis, std::vector<TensorId> parts) { return op(op::Concat{axis}, std::move(parts)); }

 private:
  Graph graph_;
  std::vector<std::vector<float>> input_values_;
  Random random_;
};

}  // namespace litefuse::test

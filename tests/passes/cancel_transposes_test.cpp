#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "ops/net.h"
#include "passes/passes.h"
#include "reference/reference.h"

namespace litefuse::test {
namespace {

// Few and small extents, so that transposes often meet and shapes often agree by chance.
class ViewsAndSums {
 public:
  explicit ViewsAndSums(Net& net) : n_(net), random_(net.random()) {}

  void build() {
    tensors_ = {n_.apply(Function::kAbs, n_.input(draw_shape()))};
    for (int step = 0; step < 12; ++step) {
      tensors_.push_back(add_step(tensors_.back()));
      if (random_.one_in(10)) n_.output(tensors_.back());
    }
    n_.output(tensors_.back());
  }

 private:
  Axes shuffled(Axes items) {
    for (int64_t i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[random_.between(0, i)]);
    return items;
  }

  Shape draw_shape() { return shuffled(random_.pick<Shape>({{2, 2, 3}, {4, 3}, {2, 6}, {1, 4, 3}, {2, 1, 2, 3}})); }

  TensorId add_step(TensorId x) {
    Shape shape = n_.shape(x);
    switch (random_.between(0, 5)) {
      case 0: return n_.reshape(x, draw_shape());
      case 1:
        for (int64_t& extent : shape) extent = random_.one_in(2) ? extent : 1;
        if (random_.one_in(2)) shape.erase(shape.begin());
        return n_.mul(x, random_.one_in(2) ? n_.constant(shape) : n_.input(shape));
      case 2: return n_.sub(n_.reshape(random_.pick(tensors_), shape), x);
      case 3: return n_.sub(x, n_.reduce(Reduction::kMax, x, {random_.between(0, std::ssize(shape) - 1)}));
      default: std::iota(shape.begin(), shape.end(), 0); return n_.transpose(x, shuffled(shape));
    }
  }

  Net& n_;
  Random& random_;
  std::vector<TensorId> tensors_;
};

int64_t count_transposes(const Graph& graph) {
  return std::ranges::count_if(graph.ops, [](const Op& op) { return op.as<op::Transpose>() != nullptr; });
}

TEST(CancelTransposes, ChangesNoValue) {
  int shortened = 0;
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Net net(seed);
    ViewsAndSums(net).build();
    std::vector<Bytes> inputs;
    for (const std::vector<float>& values : net.input_values()) inputs.push_back(Bytes::of(values));
    Graph graph = net.graph();
    passes::cancel_transposes(graph);
    verify(graph);
    shortened += count_transposes(graph) < count_transposes(net.graph()) ? 1 : 0;
    const std::vector<Bytes> expected = reference::run(net.graph(), inputs);
    const std::vector<Bytes> actual = reference::run(graph, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(std::ranges::equal(actual[i].as<float>(), expected[i].as<float>())) << "seed " << seed;
  }
  EXPECT_GT(shortened, 1000);
}

}  // namespace
}  // namespace litefuse::test

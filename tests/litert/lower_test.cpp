// The form of lowered graphs, on which the compiler's fusion relies. The Python tests check their values.
#include "litert/lower/lower.h"

#include <gtest/gtest.h>

namespace litefuse {
namespace {

// A model that is one chain of ops.
class Chain {
 public:
  explicit Chain(Shape input) {
    graph_.inputs = {tensor(std::move(input))};
    graph_.outputs = graph_.inputs;
  }

  int weights(const Shape& shape) {
    const int index = tensor(shape);
    graph_.tensors[index].constant = Bytes::of(std::vector<float>(element_count(shape), 1));
    return index;
  }

  void then(std::string name, std::vector<int> inputs, model::Options options) {
    inputs.insert(inputs.begin(), graph_.outputs[0]);
    graph_.outputs = {tensor({1})};
    graph_.ops.push_back({std::move(name), false, std::move(inputs), graph_.outputs, std::move(options)});
  }

  const model::Tensor& operator[](int index) const { return graph_.tensors[index]; }
  Graph lowered(int64_t batch = 1) const { return lower({.subgraphs = {graph_}}, {.batch = batch}); }

 private:
  int tensor(Shape shape) {
    graph_.tensors.push_back({.type = ElementType::kF32, .shape = std::move(shape)});
    return static_cast<int>(graph_.tensors.size()) - 1;
  }

  model::Subgraph graph_;
};

std::string outline(const Graph& graph) {
  std::string text;
  for (const Op& op : graph.ops)
    text += (text.empty() ? "" : " ") + name(op.attributes) + to_string(graph.shape(op.output));
  return text;
}

TEST(Lowering, FoldsTheDepthwiseFilterAndSplitsOffBiasAndActivation) {
  Chain chain({1, 4, 4, 2});
  chain.then("DEPTHWISE_CONV_2D", {chain.weights({1, 3, 3, 6}), chain.weights({6})},
             {.activation = model::kRelu6, .stride_w = 2, .stride_h = 2});
  const Graph graph = chain.lowered();
  ASSERT_EQ(outline(graph), "conv[1, 2, 2, 6] add[1, 2, 2, 6] max[1, 2, 2, 6] min[1, 2, 2, 6]");
  EXPECT_EQ(graph.ops[0].as<op::Conv>()->groups, 2);
  EXPECT_EQ(graph.shape(graph.ops[0].inputs[1]), (Shape{6, 3, 3, 1}));
  EXPECT_EQ(graph.shape(graph.ops[3].inputs[1]), Shape{});
  EXPECT_EQ(graph.ops[3].origin.name, "DEPTHWISE_CONV_2D");
  EXPECT_EQ(graph.tensors[graph.outputs[0]].file_index, 3);
}

TEST(Lowering, SharesWeightsWithTheModel) {
  Chain chain({1, 5, 8});
  const int weights = chain.weights({3, 8});
  chain.then("FULLY_CONNECTED", {weights}, {.keep_dims = 1});
  const Graph graph = chain.lowered(2);
  ASSERT_EQ(outline(graph), "matmul[2, 5, 3]");
  EXPECT_EQ(graph.tensors[graph.ops[0].inputs[1]].constant.value_or(Bytes()).data(),
            chain[weights].constant.value_or(Bytes()).data());
}

TEST(Lowering, MergesReshapes) {
  Chain chain({1, 6});
  chain.then("RESHAPE", {}, {.dims = {2, 3}});
  chain.then("RESHAPE", {}, {.dims = {3, 2}});
  EXPECT_EQ(outline(chain.lowered()), "reshape[3, 2]");
  chain.then("RESHAPE", {}, {.dims = {1, 6}});
  EXPECT_EQ(outline(chain.lowered()), "");
}

TEST(Lowering, BatchAddsAnAxisOnlyWhereNoLeadingOneIsFree) {
  Chain chain({1, 6});
  chain.then("RELU", {}, {});
  chain.then("RESHAPE", {}, {.dims = {2, 3}});
  chain.then("TANH", {}, {});
  chain.then("RESHAPE", {}, {.dims = {1, 6}});
  EXPECT_EQ(outline(chain.lowered(4)), "max[4, 6] reshape[4, 2, 3] tanh[4, 2, 3] reshape[4, 6]");
}

}  // namespace
}  // namespace litefuse

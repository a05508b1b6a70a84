#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "passes/norm_matching.h"
#include "passes/passes.h"

namespace litefuse::passes {
namespace {

using enum Function;

constexpr int64_t kMinRows = 32;

// Weights of [N, K] times the gains. If each row then sums to zero, the input's mean adds nothing to any result.
Bytes fold_gains(const Bytes& weights, const Norm& norm) {
  const Bytes gains = Bytes::of(norm.gains);
  const auto produce = [weights, gains, centers = norm.centers](size_t offset, std::span<std::byte> out) {
    weights.read(offset, out);
    for (size_t first = 0; first < out.size(); first += gains.size()) {
      const std::span<float> row(reinterpret_cast<float*>(&out[first]), gains.as<float>().size());
      std::ranges::transform(row, gains.as<float>(), row.begin(), std::multiplies());
      const double mean = centers ? std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size()) : 0;
      for (float& weight : row) weight = static_cast<float>(weight - mean);
    }
  };
  return Bytes({.name = fmt::format("times gains, centered {}", norm.centers),
                .sources = {weights, gains},
                .size = weights.size(),
                .unit = gains.size(),
                .produce = produce});
}

// The layer's own biases, plus what it makes of the norm's.
std::vector<float> fold_biases(const Bytes& weights, const Norm& norm, std::vector<float> biases) {
  if (std::ranges::all_of(norm.biases, [](float bias) { return bias == 0; })) return biases;
  const size_t row_bytes = norm.biases.size() * sizeof(float);
  for (size_t i = 0; i < biases.size(); ++i) {
    const Bytes row = weights.part(i * row_bytes, row_bytes);
    biases[i] = static_cast<float>(
        std::inner_product(norm.biases.begin(), norm.biases.end(), row.as<float>().begin(), double{biases[i]}));
  }
  return biases;
}

class NormFolder {
 public:
  explicit NormFolder(Graph& graph) : graph_(graph), uses_(count_uses(graph)) {
    for (const Op& op : graph.ops) {
      if (adds_bias(op)) biased_.insert(op.inputs[0]);
    }
  }

  // `last` is a matmul, or the addition of a bias to one.
  std::optional<TensorId> fold(const Op& last, const ProducerOf& producer_of) const {
    const bool has_bias = adds_bias(last);
    const Op* matmul = has_bias ? producer_of(last.inputs[0]) : &last;
    if (!is_layer(matmul) || (!has_bias && biased_.contains(last.output))) return std::nullopt;
    const std::optional<Norm> norm =
        is_private(matmul->inputs[0], producer_of) ? match_norm(graph_, matmul->inputs[0], producer_of) : std::nullopt;
    // An input of the graph is not rounded to fp16 before its mean has been subtracted.
    if (!norm || is_view_of_an_input(graph_, norm->input, producer_of)) return std::nullopt;

    const OpWriter writer{&graph_, matmul->origin};
    const Shape shape = graph_.shape(matmul->inputs[1]);
    const Bytes weights = *graph_.tensors[matmul->inputs[1]].constant;
    std::vector<float> biases(shape[0]);
    if (has_bias) std::ranges::copy(graph_.tensors[last.inputs[1]].constant->as<float>(), biases.begin());
    biases = fold_biases(weights, *norm, std::move(biases));
    const TensorId scaled = scale_rows(OpWriter{&graph_, producer_of(matmul->inputs[0])->origin}, *norm,
                                       Shape(graph_.shape(matmul->inputs[0])));
    const TensorId sums = writer.add(
        op::MatMul{true}, {scaled, graph_.add_constant(ElementType::kF32, shape, fold_gains(weights, *norm))});
    if (std::ranges::all_of(biases, [](float bias) { return bias == 0; })) return sums;
    return writer.apply(kAdd, {sums, graph_.add_constant(ElementType::kF32, {shape[0]}, Bytes::of(std::move(biases)))});
  }

 private:
  bool adds_bias(const Op& op) const {
    return applies(&op, kAdd) && graph_.is_constant(op.inputs[1]) && uses_[op.inputs[0]] == 1 &&
           !graph_.shape(op.inputs[0]).empty() &&
           graph_.shape(op.inputs[1]) == Shape{graph_.shape(op.inputs[0]).back()};
  }

  bool is_layer(const Op* op) const {
    if (op == nullptr || op->as<op::MatMul>() == nullptr || !op->as<op::MatMul>()->transpose_b) return false;
    const Shape& result = graph_.shape(op->output);
    return graph_.is_constant(op->inputs[1]) && graph_.shape(op->inputs[1]).size() == 2 &&
           element_count(result) / result.back() >= kMinRows;
  }

  // Otherwise the norm would still be computed for its other readers.
  bool is_private(TensorId id, const ProducerOf& producer_of) const {
    const Op* op = producer_of(id);
    return uses_[id] == 1 && op != nullptr &&
           (op->as<op::Reshape>() == nullptr || is_private(op->inputs[0], producer_of));
  }

  // The GEMM strategy knows these very ops; see compiler/gemm/gemm_group.cpp.
  TensorId scale_rows(const OpWriter& writer, const Norm& norm, const Shape& shape) const {
    const int64_t last = std::ssize(shape) - 1;
    const TensorId x = graph_.shape(norm.input) == shape ? norm.input : writer.reshape(norm.input, shape);
    const TensorId squares = norm.centers
                                 ? writer.apply(kSquaredDifference, {x, writer.reduce(Reduction::kMean, x, last)})
                                 : writer.apply(kSquare, {x});
    const TensorId sum =
        writer.apply(kAdd, {writer.reduce(Reduction::kMean, squares, last), writer.number(norm.epsilon)});
    return writer.apply(kMul, {x, writer.apply(kRsqrt, {sum})});
  }

  Graph& graph_;
  std::vector<int> uses_;
  std::set<TensorId> biased_;
};

}  // namespace

void fold_norms(Graph& graph) {
  const NormFolder folder(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) { return folder.fold(op, producer_of); });
}

}  // namespace litefuse::passes

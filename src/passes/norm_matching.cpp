#include "passes/norm_matching.h"

#include <algorithm>
#include <cstdint>
#include <map>

namespace litefuse::passes {
namespace {

using enum Function;

constexpr int kMaxDepth = 12;

// A polynomial in the input, its mean and its inverse deviation, each at most once in a term. A term's key has a bit
// for each of them, and its coefficient is a number for each channel.
using Polynomial = std::map<unsigned, std::vector<float>>;
enum Variable : uint8_t { kInput = 1, kMean = 2, kInverseDeviation = 4 };

class NormMatcher {
 public:
  NormMatcher(const Graph& graph, TensorId result, const ProducerOf& producer_of)
      : graph_(graph),
        producer_of_(producer_of),
        channels_(graph.shape(result).back()),
        count_(element_count(graph.shape(result))) {}

  std::optional<Norm> match(TensorId result) {
    std::optional<Polynomial> terms =
        channels_ > 1 && find_deviation(result, kMaxDepth) ? expand(result, kMaxDepth) : std::nullopt;
    if (!terms) return std::nullopt;
    const auto take = [&](unsigned key) {
      auto term = terms->extract(key);
      return term ? term.mapped() : std::vector<float>(channels_);
    };
    norm_.gains = take(kInput | kInverseDeviation);
    norm_.biases = take(0);
    const bool subtracts_mean =
        std::ranges::equal(take(kMean | kInverseDeviation), norm_.gains,
                           [&](float mean, float gain) { return mean == (norm_.centers ? -gain : 0); });
    return subtracts_mean && terms->empty() ? std::optional(norm_) : std::nullopt;
  }

 private:
  bool is_full(TensorId id) const {
    return element_count(graph_.shape(id)) == count_ && graph_.shape(id).back() == channels_;
  }

  // Reshapes keep the order of the rows, both of the elements and of their statistics.
  TensorId before_reshapes(TensorId id) const {
    for (const Op* op = producer_of_(id); op != nullptr && op->as<op::Reshape>() != nullptr; op = producer_of_(id)) {
      if (is_full(id) != is_full(op->inputs[0])) break;
      id = op->inputs[0];
    }
    return id;
  }

  const Op* source_of(TensorId id) const { return producer_of_(before_reshapes(id)); }

  std::optional<float> number(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    const bool is_number = tensor.constant && is_float(tensor.type) && element_count(tensor.shape) == 1;
    return is_number ? std::optional(tensor.constant->as<float>()[0]) : std::nullopt;
  }

  // What the tensor is the mean of, along the channels.
  std::optional<TensorId> averaged(TensorId id) const {
    const Op* op = source_of(id);
    const auto* reduce = op != nullptr ? op->as<op::Reduce>() : nullptr;
    if (reduce == nullptr || reduce->reduction != Reduction::kMean || !is_full(op->inputs[0]) ||
        graph_.shape(op->output).back() != 1 || element_count(graph_.shape(op->output)) * channels_ != count_) {
      return std::nullopt;
    }
    return before_reshapes(op->inputs[0]);
  }

  // Whether each operand has a value for each element, each row or each channel, or only one.
  bool lines_up(const Op& op) const {
    Shape by_row = graph_.shape(op.output);
    if (is_full(op.output)) by_row.back() = 1;
    return std::ranges::all_of(op.inputs, [&](TensorId id) {
      const Shape& shape = graph_.shape(id);
      if (graph_.is_constant(id))
        return number(id) || (is_full(op.output) && shape.back() == channels_ && element_count(shape) == channels_);
      return shape == graph_.shape(op.output) || shape == by_row;
    });
  }

  bool subtracts_own_mean(const Op* op) const {
    return op != nullptr && op->inputs.size() == 2 && lines_up(*op) &&
           averaged(op->inputs[1]) == before_reshapes(op->inputs[0]);
  }

  bool match_variance(TensorId variance) {
    const std::optional<TensorId> squares = averaged(variance);
    const Op* op = squares ? producer_of_(*squares) : nullptr;
    if (applies(op, kSquare) || (applies(op, kMul) && op->inputs[0] == op->inputs[1])) {
      const Op* difference = source_of(op->inputs[0]);
      norm_.centers = applies(difference, kSub) && subtracts_own_mean(difference);
      if (norm_.centers) op = difference;
    } else if (!applies(op, kSquaredDifference) || !subtracts_own_mean(op)) {
      return false;
    }
    norm_.input = before_reshapes(op->inputs[0]);
    return true;
  }

  bool find_deviation(TensorId id, int depth) {
    const Op* op = source_of(id);
    if (op == nullptr || op->as<op::Elementwise>() == nullptr || depth == 0) return false;
    if (applies(op, kRsqrt) || applies(op, kSqrt)) {
      const Op* sum = source_of(op->inputs[0]);
      if (!applies(sum, kAdd) || !number(sum->inputs[1]) || !match_variance(sum->inputs[0])) return false;
      norm_.epsilon = *number(sum->inputs[1]);
      root_ = op;
      return true;
    }
    // The statistics come last in most forms, and the input's own history first.
    return std::any_of(op->inputs.rbegin(), op->inputs.rend(),
                       [&](TensorId input) { return find_deviation(input, depth - 1); });
  }

  Polynomial term(unsigned key, float coefficient) const { return {{key, std::vector<float>(channels_, coefficient)}}; }

  std::optional<Polynomial> multiply(const Polynomial& a, const Polynomial& b) const {
    Polynomial product;
    for (const auto& [a_key, a_values] : a) {
      for (const auto& [b_key, b_values] : b) {
        if ((a_key & b_key) != 0) return std::nullopt;
        std::vector<float>& sums = product.try_emplace(a_key | b_key, channels_).first->second;
        for (int64_t i = 0; i < channels_; ++i) sums[i] += a_values[i] * b_values[i];
      }
    }
    return product;
  }

  Polynomial add(Polynomial a, const Polynomial& b, float sign) const {
    for (const auto& [key, values] : b) {
      std::vector<float>& sums = a.try_emplace(key, channels_).first->second;
      for (int64_t i = 0; i < channels_; ++i) sums[i] += sign * values[i];
    }
    return a;
  }

  std::optional<Polynomial> expand(TensorId id, int depth) const {
    if (const std::optional<float> value = number(id)) return term(0, *value);
    if (const std::optional<Bytes>& constant = graph_.tensors[id].constant)
      return Polynomial{{0, {constant->as<float>().begin(), constant->as<float>().end()}}};
    if (before_reshapes(id) == norm_.input) return term(kInput, 1);
    if (averaged(id) == norm_.input) return term(kMean, 1);
    const Op* op = source_of(id);
    if (op == root_ && applies(op, kRsqrt)) return term(kInverseDeviation, 1);
    const bool divides = applies(op, kDiv) && source_of(op->inputs[1]) == root_ && applies(root_, kSqrt);
    const bool is_arithmetic = applies(op, kAdd) || applies(op, kSub) || applies(op, kMul) || divides;
    if (!is_arithmetic || depth == 0 || !lines_up(*op)) return std::nullopt;
    const std::optional<Polynomial> a = expand(op->inputs[0], depth - 1);
    const std::optional<Polynomial> b = !a        ? std::nullopt
                                        : divides ? term(kInverseDeviation, 1)
                                                  : expand(op->inputs[1], depth - 1);
    if (!b) return std::nullopt;
    return applies(op, kMul) || divides ? multiply(*a, *b) : add(*a, *b, applies(op, kSub) ? -1 : 1);
  }

  const Graph& graph_;
  const ProducerOf& producer_of_;
  int64_t channels_;
  int64_t count_;
  const Op* root_ = nullptr;  // Of the variance plus epsilon.
  Norm norm_;
};

}  // namespace

std::optional<Norm> match_norm(const Graph& graph, TensorId result, const ProducerOf& producer_of) {
  return NormMatcher(graph, result, producer_of).match(result);
}

}  // namespace litefuse::passes

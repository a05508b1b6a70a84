#include <algorithm>
#include <optional>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

using enum Function;

constexpr int kMaxStepsOnScores = 8;

// Matches backwards from the matmul with the values. Between the two matmuls, converters reshape freely, but always
// keep the keys as the last axis.
class AttentionMatcher {
 public:
  AttentionMatcher(Graph& graph, const Op& weighing, const ProducerOf& producer_of, const std::vector<int>& uses)
      : graph_(graph), weighing_(weighing), producer_of_(producer_of), uses_(uses), writer_{&graph, weighing.origin} {}

  std::optional<TensorId> fuse(const AttentionLimits& limits) {
    const std::optional<TensorId> scores = find_softmax_input();
    // The maximum and the subtraction both read the scores.
    if (!scores || !find_scoring(producer_of_(*scores), kMaxStepsOnScores) || !fits(limits)) return std::nullopt;
    shape_ = graph_.shape(scoring_->output);
    attention_.transpose_keys = scoring_->as<op::MatMul>()->transpose_b;
    attention_.transpose_values = weighing_.as<op::MatMul>()->transpose_b;
    inputs_ = {with_rank(scoring_->inputs[0]), with_rank(scoring_->inputs[1]), values()};
    while (!steps_.empty() && absorb_scale(*steps_.back().op, steps_.back().score)) steps_.pop_back();
    for (const Step& step : steps_) add_step(step);
    const TensorId result = writer_.add(attention_, inputs_);
    return as_shape(result, Shape(graph_.shape(weighing_.output)));
  }

 private:
  // An elementwise op on the scores, and which of its inputs they are.
  struct Step {
    const Op* op;
    size_t score;
  };

  const Op* sole_producer(TensorId id) const { return uses_[id] == 1 ? producer_of_(id) : nullptr; }

  bool keeps_keys(const Op* op) const {
    return op != nullptr && op->as<op::Reshape>() != nullptr &&
           graph_.shape(op->inputs[0]).back() == graph_.shape(op->output).back();
  }

  // Whether the op's second input is that reduction of its first, along the keys.
  bool reads_reduction(const Op& op, Reduction reduction) const {
    const Op* source = sole_producer(op.inputs[1]);
    const auto* reduce = source == nullptr ? nullptr : source->as<op::Reduce>();
    return reduce != nullptr && reduce->reduction == reduction && source->inputs[0] == op.inputs[0] &&
           uses_[op.inputs[0]] == 2 && reduce->axes == Shape{std::ssize(graph_.shape(op.output)) - 1};
  }

  // A positive factor may as well come after the maximum has been subtracted.
  bool absorb_scale(const Op& op, size_t score) {
    const bool divides = applies(&op, kDiv) && score == 0;
    if (!divides && !applies(&op, kMul)) return false;
    const std::optional<Bytes>& constant = graph_.tensors[op.inputs[1 - score]].constant;
    if (!constant || constant->size() != sizeof(float)) return false;
    const float factor = constant->as<float>()[0];
    const float scale = divides ? attention_.scale / factor : attention_.scale * factor;
    if (!(scale > 0x1p-20F && scale < 0x1p20F)) return false;
    attention_.scale = scale;
    return true;
  }

  std::optional<TensorId> find_softmax_input() {
    const Op* quotient = sole_producer(weighing_.inputs[0]);
    while (keeps_keys(quotient)) quotient = sole_producer(quotient->inputs[0]);
    if (!applies(quotient, kDiv) || !reads_reduction(*quotient, Reduction::kSum)) return std::nullopt;
    const Op* power = producer_of_(quotient->inputs[0]);
    const Op* difference = applies(power, kExp) ? sole_producer(power->inputs[0]) : nullptr;
    if (difference != nullptr && absorb_scale(*difference, 0)) difference = sole_producer(difference->inputs[0]);
    if (!applies(difference, kSub) || !reads_reduction(*difference, Reduction::kMax)) return std::nullopt;
    return difference->inputs[0];
  }

  // Follows the scores back to the matmul of queries and keys, and notes the steps on the way.
  bool find_scoring(const Op* op, int steps_left) {
    while (keeps_keys(op)) op = sole_producer(op->inputs[0]);
    if (op == nullptr) return false;
    if (op->as<op::MatMul>() != nullptr) {
      scoring_ = op;
      return true;
    }
    const auto* elementwise = op->as<op::Elementwise>();
    if (elementwise == nullptr || elementwise->function == kCast || elementwise->function == kBitcast ||
        steps_left == 0)
      return false;
    for (size_t i = 0; i < op->inputs.size(); ++i) {
      const Tensor& input = graph_.tensors[op->inputs[i]];
      const bool may_be_scores =
          is_float(input.type) && element_count(input.shape) == element_count(graph_.shape(op->output));
      if (!may_be_scores || !find_scoring(sole_producer(op->inputs[i]), steps_left - 1)) continue;
      steps_.push_back({op, i});
      return true;
    }
    return false;
  }

  bool fits(const AttentionLimits& limits) const {
    const Shape& scores = graph_.shape(scoring_->output);
    const Shape& result = graph_.shape(weighing_.output);
    const int64_t queries = scores[scores.size() - 2];
    const bool keeps_matrices = result[result.size() - 2] == queries &&
                                element_count(result) / result.back() == element_count(scores) / scores.back();
    const int64_t head_size = std::max(graph_.shape(scoring_->inputs[0]).back(), result.back());
    constexpr int64_t kMaxStoredScores = int64_t{1} << 23;
    const bool spills = queries > kMaxDecodeQueries && head_size > limits.max_unspilled_head_size;
    if (spills && element_count(scores) <= kMaxStoredScores) return false;
    return keeps_matrices && queries >= limits.min_queries && scores.back() >= limits.min_keys &&
           head_size <= limits.max_head_size && std::ssize(steps_) <= limits.max_score_steps;
  }

  TensorId as_shape(TensorId id, const Shape& shape) const {
    return graph_.shape(id) == shape ? id : writer_.reshape(id, shape);
  }

  TensorId with_rank(TensorId id) const {
    Shape shape = graph_.shape(id);
    shape.insert(shape.begin(), shape_.size() - shape.size(), 1);
    return as_shape(id, shape);
  }

  // A tensor that broadcasts to `from`, as one that broadcasts to `to`, which has as many elements.
  TensorId regroup(TensorId id, const Shape& from, const Shape& to) const {
    if (from == to) return with_rank(id);
    if (element_count(graph_.shape(id)) == 1) return as_shape(id, Shape(to.size(), 1));
    return writer_.reshape(graph_.shape(id) == from ? id : writer_.add(op::Broadcast{from}, {id}), to);
  }

  TensorId values() const {
    const Shape matrix = graph_.shape(weighing_.inputs[1]);
    const auto with_matrix = [&](Shape shape) {
      std::copy(matrix.end() - 2, matrix.end(), shape.end() - 2);
      return shape;
    };
    return regroup(weighing_.inputs[1], with_matrix(graph_.shape(weighing_.output)), with_matrix(shape_));
  }

  // As a converter writes the mask of a model that was given none.
  bool adds_zeros(const Step& step) const {
    if (!applies(step.op, kAdd)) return false;
    const std::optional<Bytes>& constant = graph_.tensors[step.op->inputs[1 - step.score]].constant;
    return constant && std::ranges::all_of(constant->as<float>(), [](float value) { return value == 0; });
  }

  void add_step(const Step& step) {
    if (adds_zeros(step)) return;
    op::ScoreStep& added = attention_.steps.emplace_back(op::ScoreStep{step.op->as<op::Elementwise>()->function});
    for (size_t i = 0; i < step.op->inputs.size(); ++i) {
      added.arguments.push_back(i == step.score ? -1 : static_cast<int>(inputs_.size()));
      if (i != step.score) inputs_.push_back(regroup(step.op->inputs[i], Shape(graph_.shape(step.op->output)), shape_));
    }
  }

  Graph& graph_;
  const Op& weighing_;
  const ProducerOf& producer_of_;
  const std::vector<int>& uses_;
  OpWriter writer_;
  const Op* scoring_ = nullptr;
  std::vector<Step> steps_;
  Shape shape_;  // Of the scores.
  op::Attention attention_;
  std::vector<TensorId> inputs_;
};

}  // namespace

void fuse_attention(Graph& graph, const AttentionLimits& limits) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (op.as<op::MatMul>() == nullptr || element_count(graph.shape(op.output)) == 0) return std::nullopt;
    return AttentionMatcher(graph, op, producer_of, uses).fuse(limits);
  });
}

}  // namespace litefuse::passes

// Each chunk of keys gets its own softmax and matmul, which fuse with the chunk's scores, so the full score matrix
// never reaches memory. Chunks are then weighted by their share of the softmax's denominator.
#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "graph/infer.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

using enum Function;

constexpr int64_t kMaxKeysInOneStep = 384;
constexpr int64_t kLongestPart = 128;
constexpr int64_t kPartMultiple = 16;
constexpr int64_t kMaxKeys = 1 << 20;  // Bounds the padding mask.
constexpr int kMaxOpsOnScores = 16;

class AttentionSplitter {
 public:
  AttentionSplitter(Graph& graph, const Op& matmul, const ProducerOf& producer_of, const std::vector<int>& uses)
      : graph_(graph),
        matmul_(matmul),
        producer_of_(producer_of),
        uses_(uses),
        keys_(graph.shape(matmul.inputs[0]).back()) {}

  std::optional<TensorId> split(int64_t shared_elements) {
    const std::optional<TensorId> scores = find_scores();
    const Shape output = graph_.shape(matmul_.output);
    if (!scores || output.size() + 2 > kMaxRank || keys_ > kMaxKeys) return std::nullopt;
    // Keys are as a rule as wide as values, and the two may take a third of shared memory.
    const int64_t width = output.back();
    const int64_t fitting = shared_elements / (6 * width) / kPartMultiple * kPartMultiple;
    if (fitting < std::max(width / 2, kPartMultiple) || keys_ <= std::min(3 * fitting / 2, kMaxKeysInOneStep))
      return std::nullopt;
    const int64_t longest = std::min(fitting, kLongestPart);
    length_ = round_up(ceil_div(keys_, ceil_div(keys_, longest)), kPartMultiple);
    parts_ = ceil_div(keys_, length_);
    if (element_count(output) / width * parts_ * std::max(width, length_) > kMaxExtent) return std::nullopt;
    return attend(*scores, output);
  }

 private:
  const Op* single_use_producer(TensorId id) const { return uses_[id] == 1 ? producer_of_(id) : nullptr; }

  bool keeps_keys(const Op* op) const {
    return op != nullptr && op->as<op::Reshape>() != nullptr && graph_.shape(op->inputs[0]).back() == keys_ &&
           graph_.shape(op->inputs[0]).size() < kMaxRank;
  }

  // Whether the op's second input is that reduction of its first, along the keys.
  bool reads_reduction(const Op& op, Reduction reduction) const {
    const Op* source = single_use_producer(op.inputs[1]);
    const auto* reduce = source == nullptr ? nullptr : source->as<op::Reduce>();
    return reduce != nullptr && reduce->reduction == reduction && source->inputs[0] == op.inputs[0] &&
           uses_[op.inputs[0]] == 2 && reduce->axes == Shape{std::ssize(graph_.shape(op.output)) - 1};
  }

  // The scores: the input of a softmax whose only use is as the matmul's left operand.
  std::optional<TensorId> find_scores() const {
    const Op* quotient = single_use_producer(matmul_.inputs[0]);
    while (keeps_keys(quotient)) quotient = single_use_producer(quotient->inputs[0]);
    if (!applies(quotient, kDiv) || !reads_reduction(*quotient, Reduction::kSum)) return std::nullopt;
    const Op* power = producer_of_(quotient->inputs[0]);
    const Op* difference = applies(power, kExp) ? single_use_producer(power->inputs[0]) : nullptr;
    if (!applies(difference, kSub) || !reads_reduction(*difference, Reduction::kMax)) return std::nullopt;
    TensorId scores = difference->inputs[0];
    while (keeps_keys(producer_of_(scores))) scores = producer_of_(scores)->inputs[0];
    return scores;
  }

  Shape shape_in_parts(Shape shape, size_t rank) const {
    shape.insert(shape.begin(), rank + 1 - shape.size(), 1);
    shape.front() = parts_;
    shape.back() = length_;
    return shape;
  }

  // A tensor whose last axis is the keys, as [parts, `rank` - 1 axes, length]. Its `producer` is made to work in parts.
  TensorId in_parts(TensorId id, const Op* producer, size_t rank, int ops_left) const {
    const Shape shape = graph_.shape(id);
    if (shape.back() == 1) return id;
    const OpWriter writer{&graph_, producer != nullptr ? producer->origin : matmul_.origin};
    if (producer == nullptr || ops_left == 0) return writer.cut(id, -1, length_, rank);
    const auto input_in_parts = [&](TensorId input, size_t its_rank) {
      return in_parts(input, single_use_producer(input), its_rank, ops_left - 1);
    };
    if (const auto* matmul = producer->as<op::MatMul>()) {
      const TensorId keys = writer.cut(producer->inputs[1], matmul->transpose_b ? -2 : -1, length_, rank);
      return writer.add(*matmul, {producer->inputs[0], keys});
    }
    if (keeps_keys(producer)) {
      const TensorId input = producer->inputs[0];
      return writer.reshape(input_in_parts(input, graph_.shape(input).size()), shape_in_parts(shape, rank));
    }
    if (producer->as<op::Elementwise>() == nullptr) return writer.cut(id, -1, length_, rank);
    std::vector<TensorId> inputs = producer->inputs;
    for (TensorId& input : inputs) input = input_in_parts(input, rank);
    return writer.add(producer->attributes, inputs);
  }

  TensorId mask_padding(const OpWriter& writer, TensorId scores) const {
    if (parts_ * length_ == keys_) return scores;
    std::vector<uint8_t> counts(parts_ * length_);
    std::fill_n(counts.begin(), keys_, 1);
    const Shape shape = shape_in_parts({keys_}, graph_.shape(scores).size() - 1);
    const TensorId mask = graph_.add_constant(ElementType::kBool, shape, Bytes::of(std::move(counts)));
    return writer.apply(kSelect, {mask, scores, writer.number(-std::numeric_limits<float>::infinity())});
  }

  TensorId attend(TensorId whole_scores, const Shape& output) const {
    const size_t rank = output.size();
    const auto last = static_cast<int64_t>(rank);
    const OpWriter softmax{&graph_, producer_of_(matmul_.inputs[0])->origin};
    TensorId scores =
        in_parts(whole_scores, producer_of_(whole_scores), graph_.shape(whole_scores).size(), kMaxOpsOnScores);
    const Shape shape = shape_in_parts(graph_.shape(matmul_.inputs[0]), rank);
    scores = mask_padding(softmax, scores);
    if (graph_.shape(scores) != shape) scores = softmax.reshape(scores, shape);

    // The two bounds matter only for a part that is masked altogether, which then gives zeros.
    const TensorId lowest = softmax.number(std::numeric_limits<float>::lowest());
    const TensorId maxima = softmax.apply(kMax, {softmax.reduce(Reduction::kMax, scores, last), lowest});
    const TensorId powers = softmax.apply(kExp, {softmax.apply(kSub, {scores, maxima})});
    const TensorId sums = softmax.reduce(Reduction::kSum, powers, last);
    const TensorId weights = softmax.apply(kDiv, {powers, softmax.apply(kMax, {sums, softmax.number(1)})});

    const OpWriter writer{&graph_, matmul_.origin};
    const op::MatMul matmul = *matmul_.as<op::MatMul>();
    const TensorId values = writer.cut(matmul_.inputs[1], matmul.transpose_b ? -1 : -2, length_, rank);
    const TensorId results = writer.add(matmul, {weights, values});

    const TensorId offsets = writer.apply(kSub, {maxima, writer.reduce(Reduction::kMax, maxima, 0)});
    const TensorId masses = writer.apply(kMul, {sums, writer.apply(kExp, {offsets})});
    const TensorId shares = writer.apply(kDiv, {masses, writer.reduce(Reduction::kSum, masses, 0)});
    // A matmul rather than a sum, since the fp16 modes would keep what follows a sum in fp32.
    const TensorId sum =
        writer.add(op::MatMul{}, {writer.move_axis(shares, 0, last), writer.move_axis(results, 0, last - 1)});
    return writer.reshape(sum, output);
  }

  Graph& graph_;
  const Op& matmul_;
  const ProducerOf& producer_of_;
  const std::vector<int>& uses_;
  int64_t keys_;
  int64_t length_ = 0;  // Of a part.
  int64_t parts_ = 0;
};

}  // namespace

void split_long_attention(Graph& graph, int64_t shared_elements) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (op.as<op::MatMul>() == nullptr) return std::nullopt;
    return AttentionSplitter(graph, op, producer_of, uses).split(shared_elements);
  });
}

}  // namespace litefuse::passes

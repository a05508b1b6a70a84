#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

namespace litefuse::passes {
namespace {

using enum Function;
using enum ElementType;

// Adding this to an integer below kLargestSum leaves the integer in the float's low bits, which is far quicker than a
// conversion.
constexpr float kMagicNumber = 0x1.8p23F;
constexpr double kLargestSum = 0x1p22;

// An 8-bit tensor that is clamp(value + zero_point, lowest, highest).
struct Encoded {
  TensorId value = -1;
  int64_t zero_point = 0;
  int64_t lowest = 0;
  int64_t highest = 0;
  Origin origin;
  TensorId centred = -1;  // The float tensor of value - zero_point, once it exists.
};

class Shortener {
 public:
  explicit Shortener(Graph& graph)
      : graph_(graph), small_(find_small_integers(graph)), ops_(graph.ops), producers_(graph.tensors.size()) {
    for (const Op& op : ops_) producers_[op.output] = &op;
  }

  void run() {
    find_encoded();
    if (encoded_.empty()) return;
    rewrite_ops(graph_, [&](const Op& op, const ProducerOf&) { return decode(op); });
    remove_unused(graph_);
  }

 private:
  const Op* made_by(TensorId id, Function function) const {
    return applies(producers_[id], function) ? producers_[id] : nullptr;
  }
  ElementType type(TensorId id) const { return graph_.tensors[id].type; }

  // A constant's values, if it has one for each channel of `like` or one for all.
  std::vector<int64_t> channel_values(TensorId id, TensorId like) const {
    const std::optional<Bytes>& constant = graph_.tensors[id].constant;
    const Shape& shape = graph_.shape(id);
    const int64_t channels = graph_.shape(like).back();
    if (!constant || type(id) != kI32 || element_count(shape) != shape.back() ||
        shape.size() > graph_.shape(like).size() || (shape.back() != 1 && shape.back() != channels)) {
      return {};
    }
    std::vector<int64_t> values = to_integers(kI32, *constant);
    values.resize(channels, values[0]);
    return values;
  }

  // If `id` is `function` of a tensor and a small integer, sets `id` to the tensor and returns the integer.
  std::optional<int64_t> peel(TensorId& id, Function function) const {
    const Op* op = made_by(id, function);
    if (op == nullptr || graph_.shape(op->inputs[0]) != graph_.shape(id)) return std::nullopt;
    const Tensor& operand = graph_.tensors[op->inputs[1]];
    if (!operand.constant || element_count(operand.shape) != 1) return std::nullopt;
    const double value = is_float(operand.type) ? operand.constant->as<float>()[0]
                                                : static_cast<double>(to_integers(operand.type, *operand.constant)[0]);
    if (value != std::trunc(value) || std::abs(value) > UINT8_MAX) return std::nullopt;
    id = op->inputs[0];
    return static_cast<int64_t>(value);
  }

  // Finds the 8-bit tensors that are only ever widened again, and so need not be stored.
  void find_encoded() {
    for (const Op& op : ops_) {
      if (!applies(&op, kCast) || type(op.inputs[0]) != kI32 || (type(op.output) != kI8 && type(op.output) != kU8))
        continue;
      TensorId value = op.inputs[0];
      const std::optional<int64_t> highest = peel(value, kMin);
      const std::optional<int64_t> lowest = peel(value, kMax);
      const int64_t least = type(op.output) == kI8 ? INT8_MIN : 0;
      if (!highest || !lowest || *lowest < least || *highest > least + UINT8_MAX || *lowest > *highest) continue;
      const int64_t zero_point = peel(value, kAdd).value_or(0);
      encoded_[op.output] = {value, zero_point, *lowest, *highest, op.origin};
    }
    for (const TensorId id : graph_.outputs) encoded_.erase(id);
    for (const Op& op : ops_) {
      if (applies(&op, kCast) && (type(op.output) == kF32 || type(op.output) == kI32)) continue;
      for (const TensorId id : op.inputs) encoded_.erase(id);
    }
  }

  // The value of an op that widens an encoded tensor, or also takes off its zero point.
  std::optional<TensorId> decode(const Op& op) {
    TensorId widened = op.output;
    const int64_t subtracted = peel(widened, kSub).value_or(0);
    const Op* cast = made_by(widened, kCast);
    const auto found = cast == nullptr ? encoded_.end() : encoded_.find(cast->inputs[0]);
    if (found == encoded_.end()) return std::nullopt;
    Encoded& encoded = found->second;
    if (encoded.centred < 0) encoded.centred = make_centred(encoded);
    origin_ = op.origin;
    const TensorId value = convert(encoded.centred, type(op.output));
    return encoded.zero_point == subtracted ? value : with_scalar(kAdd, value, encoded.zero_point - subtracted);
  }

  TensorId make_centred(const Encoded& encoded) {
    origin_ = encoded.origin;
    const int64_t lowest = encoded.lowest - encoded.zero_point;
    const TensorId value = rescale_sums(encoded.value, lowest < 0).value_or(encoded.value);
    return with_scalar(kMin, with_scalar(kMax, convert(value, kF32), lowest), encoded.highest - encoded.zero_point);
  }

  // A bound on the sums of a convolution of 8-bit values; infinite for anything else.
  double largest_sum(TensorId id) const {
    const Op* op = producers_[id];
    if (op == nullptr || op->as<op::Conv>() == nullptr || !graph_.is_constant(op->inputs[1])) return INFINITY;
    const Tensor& filter = graph_.tensors[op->inputs[1]];
    const std::span<const float> weights = filter.constant->as<float>();
    if (!small_[op->inputs[0]] || !small_[op->inputs[1]]) return INFINITY;
    TensorId input = op->inputs[0];
    const int64_t zero_point = peel(input, kSub).value_or(0);
    const Op* cast = made_by(input, kCast);
    if (cast == nullptr || byte_size(type(cast->inputs[0])) != 1) return INFINITY;
    const int64_t least = (type(cast->inputs[0]) == kI8 ? INT8_MIN : 0) - zero_point;
    const auto largest = static_cast<double>(std::max(-least, least + UINT8_MAX));
    const size_t row = weights.size() / filter.shape[0];
    double largest_row = 0;
    for (size_t first = 0; first < weights.size(); first += row) {
      double sum = 0;
      for (const float weight : weights.subspan(first, row)) sum += std::abs(weight);
      largest_row = std::max(largest_row, sum);
    }
    return largest_row * largest;
  }

  // Folds the bias into the offset of the rescale's 64-bit product. Both roundings fold in too, unless results can be
  // negative.
  std::optional<TensorId> rescale_sums(TensorId id, bool is_signed) {
    const Op* rescale = made_by(id, kRescale);
    if (rescale == nullptr || graph_.shape(rescale->inputs[0]) != graph_.shape(id)) return std::nullopt;
    const Op* add = made_by(rescale->inputs[0], kAdd);
    const Op* cast = made_by(add != nullptr ? add->inputs[0] : rescale->inputs[0], kCast);
    if (cast == nullptr || graph_.shape(cast->output) != graph_.shape(id)) return std::nullopt;
    const double largest = largest_sum(cast->inputs[0]);
    const int64_t shifted_by = largest < kLargestSum ? std::bit_cast<int32_t>(kMagicNumber) : 0;
    const std::vector<int64_t> mantissas = channel_values(rescale->inputs[1], id);
    const std::vector<int64_t> shifts = channel_values(rescale->inputs[2], id);
    const std::vector<int64_t> biases =
        add != nullptr ? channel_values(add->inputs[1], id) : std::vector<int64_t>(mantissas.size());
    if (mantissas.empty() || shifts.empty() || biases.empty()) return std::nullopt;
    std::vector<int64_t> factors;
    std::vector<int64_t> offsets;
    for (size_t i = 0; i < mantissas.size(); ++i) {
      const int64_t right = mantissas[i] == 0 ? 1 : -shifts[i];
      if (mantissas[i] < 0 || right < 1 || right > 31 || static_cast<double>(std::abs(biases[i])) + largest > INT32_MAX)
        return std::nullopt;
      factors.push_back(mantissas[i] + ((right - 1) << 32));
      offsets.push_back((biases[i] - shifted_by) * mantissas[i] + (int64_t{1} << 30) +
                        (is_signed ? 0 : int64_t{1} << (30 + right)));
    }
    const TensorId sums = cast->inputs[0];
    const TensorId integers = shifted_by == 0
                                  ? convert(sums, kI32)
                                  : apply({kBitcast, kI32}, {apply({kAdd}, {sums, graph_.add_scalar(kMagicNumber)})});
    return apply({is_signed ? kScaleDownTwice : kScaleDown},
                 {convert(integers, kI64), wide_constant(factors), wide_constant(offsets)});
  }

  TensorId apply(op::Elementwise function, std::vector<TensorId> inputs) {
    return graph_.add_op(function, std::move(inputs), origin_);
  }
  TensorId convert(TensorId id, ElementType to) { return type(id) == to ? id : apply({kCast, to}, {id}); }
  TensorId with_scalar(Function function, TensorId id, int64_t value) {
    return apply({function},
                 {id, graph_.add_constant(type(id), {1}, one_element(type(id), static_cast<double>(value)))});
  }
  TensorId wide_constant(const std::vector<int64_t>& values) {
    return graph_.add_constant(kI64, {std::ssize(values)}, from_integers(kI64, values));
  }

  Graph& graph_;
  std::vector<bool> small_;
  std::vector<Op> ops_;  // As they were.
  std::vector<const Op*> producers_;
  std::map<TensorId, Encoded> encoded_;
  Origin origin_;
};

}  // namespace

void shorten_requantization(Graph& graph) { Shortener(graph).run(); }

}  // namespace litefuse::passes

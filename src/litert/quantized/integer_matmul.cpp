#include "litert/quantized/integer_matmul.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "litert/lower/packed_weights.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr int64_t kMaxPieces = 1024;

Limb make_limb(Term stored, int64_t zero_point, int64_t unit) {
  const Encoding range{stored.type()};
  const Term values = zero_point == 0 ? cast_weights(stored) : stored.to(ElementType::kF32);
  return {zero_point == 0 ? values : values - zero_point, unit,
          std::max(range.highest() - zero_point, zero_point - range.lowest()),
          zero_point == 0 ? std::optional(stored) : std::nullopt};
}

// The weights of one output are a row. Element i of a row belongs to piece `i % period / length`.
struct Pieces {
  int64_t row = 0;
  int64_t period = 0;
  int64_t length = 0;

  int64_t count() const { return ceil_div(period, length); }
};

template <typename Weight>
bool magnitudes_stay_below(double limit, std::span<const Weight> weights, const Pieces& pieces) {
  for (int64_t row = 0; row < std::ssize(weights); row += pieces.row) {
    for (int64_t first = 0; first < pieces.period; first += pieces.length) {
      int64_t sum = 0;
      for (int64_t start = row + first; start < row + pieces.row; start += pieces.period) {
        for (const Weight weight : weights.subspan(start, std::min(pieces.length, pieces.period - first)))
          sum += std::abs(static_cast<int32_t>(weight));
      }
      if (static_cast<double>(sum) >= limit) return false;
    }
  }
  return true;
}

// Whether each output's sum over each piece stays below 2^24, whatever the input.
bool sums_are_exact(const Limb& input, const Limb& weights, const Pieces& pieces) {
  const double limit = 0x1p24 / static_cast<double>(input.largest);
  const int64_t max_terms = pieces.row / pieces.period * pieces.length;
  if (static_cast<double>(max_terms * weights.largest) < limit) return true;
  const Graph& graph = weights.values.builder->graph;
  if (const std::optional<Bytes>& floats = graph.tensors[weights.values.id].constant)
    return magnitudes_stay_below(limit, floats->as<float>(), pieces);
  // Large weights are not widened.
  if (!weights.codes || weights.codes->type() != ElementType::kI8) return false;
  const std::optional<Bytes>& codes = graph.tensors[weights.codes->id].constant;
  return codes && magnitudes_stay_below(limit, codes->as<int8_t>(), pieces);
}

std::optional<Pieces> find_pieces(const Limb& input, const Limb& weights, int64_t row, int64_t period) {
  Pieces pieces{row, period, period};
  while (!sums_are_exact(input, weights, pieces)) {
    if (pieces.length == 1 || pieces.count() > kMaxPieces) return std::nullopt;
    pieces.length = pieces.length > 32 ? round_up(pieces.length / 2, 16) : ceil_div(pieces.length, 2);
  }
  return pieces;
}

// Contracts two limbs in pieces of K that are exact in float, and appends the result of each.
void multiply_in_pieces(const op::Attributes& contraction, const Limb& input, const Limb& weights,
                        std::vector<Term>& partial_sums) {
  const Shape shape = weights.values.shape();
  const int64_t k = shape.back();
  const int64_t row = std::holds_alternative<op::MatMul>(contraction) ? k : element_count(shape) / shape.front();
  const bool has_groups = input.values.shape().back() != k;
  const std::optional<Pieces> by_channel = find_pieces(input, weights, row, k);
  if (by_channel && by_channel->count() == 1)
    return partial_sums.push_back(input.values.emit(contraction, weights.values));
  if (by_channel && !has_groups) {
    for (int64_t first = 0; first < k; first += by_channel->length) {
      const int64_t length = std::min(by_channel->length, k - first);
      const Term part = input.values.slice(-1, first, length);
      partial_sums.push_back(part.emit(contraction, weights.values.slice(-1, first, length)));
    }
    return;
  }
  // Each piece is the whole filter, with zeros at the other pieces' taps.
  const std::optional<Pieces> by_tap = find_pieces(input, weights, row, row);
  if (!by_tap || std::holds_alternative<op::MatMul>(contraction))
    reject("sums of {} quantized terms are too long", row);
  const Term piece_of =
      (counting(*input.values.builder, row) / by_tap->length).reshape({shape.begin() + 1, shape.end()});
  for (int64_t piece = 0; piece < by_tap->count(); ++piece)
    partial_sums.push_back(input.values.emit(contraction, select(equal(piece_of, piece), weights.values, 0)));
}

}  // namespace

std::vector<Limb> limbs_of(const Integers& integers) {
  const auto& [stored, zero_point] = integers;
  if (is_float(stored.type()) || stored.type() == ElementType::kBool || byte_size(stored.type()) > 2)
    reject("quantized {} is not supported here", name(stored.type()));
  if (byte_size(stored.type()) == 1) return {make_limb(stored, zero_point, 1)};
  return {make_limb(stored.to(ElementType::kU8), zero_point & 255, 1),
          make_limb((stored >> 8).to(ElementType::kI8), zero_point >> 8, 256)};
}

Term integer_matmul(const op::Attributes& contraction, const Integers& input, const std::vector<Limb>& weights,
                    ElementType sum_type) {
  const Shape shape = weights.front().values.shape();
  if (input.stored.rank() < 2 || shape.size() < 2 || element_count(shape) == 0)
    reject("{} and {} must have rank 2 or more, and not be empty", to_string(input.stored.shape()), to_string(shape));
  std::optional<Term> total;
  for (const Limb& left : limbs_of(input)) {
    for (const Limb& right : weights) {
      std::vector<Term> partial_sums;
      multiply_in_pieces(contraction, left, right, partial_sums);
      for (const Term& floats : partial_sums) {
        Term sums = floats.to(ElementType::kI32).to(sum_type);
        if (left.unit * right.unit > 1) sums = sums * (left.unit * right.unit);
        total = total ? *total + sums : sums;
      }
    }
  }
  return total.value_or(Term());
}

}  // namespace litefuse::lowering

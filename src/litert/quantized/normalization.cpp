// Quantized softmax and log-softmax, and L2 normalization.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kU8 = ElementType::kU8;
constexpr ElementType kI16 = ElementType::kI16;
constexpr ElementType kI32 = ElementType::kI32;
constexpr int64_t kSumBits = 12;  // Integer bits of the sum of the exponentials.

Term distances_from_maximum(const Node& node) {
  const Term x = input_term(node, 0).to(kI32);
  return x.reduce(Reduction::kMax, -1) - x;
}

// The logits of 8-bit values, less their maximum, have 26 fractional bits.
class Logits {
 public:
  Logits(const Node& node, float beta) : distances_(distances_from_maximum(node)) {
    const Encoding input = encoding_of(node.declared_input(0));
    if (byte_size(input.type) != 1) reject("quantized {} is not supported", name(input.type));
    const double factor = double{beta} * input.scale * 0x1p26;
    if (!(factor >= 0.5)) reject("beta times the input's scale is too small");
    to_fixed_ = factor < 0x1p30 ? fixed_point::to_multiplier(factor) : fixed_point::Multiplier{INT32_MAX, 31};
  }

  // A function of each logit, or `beyond` for one that is too small to count.
  Term map(const std::function<int64_t(int64_t)>& function, int64_t beyond) const {
    const Term table = make_table(*distances_.builder, kU8, kI32, [&](int64_t distance) {
      const bool counts = distance <= (int64_t{31} << 26) >> to_fixed_.shift;
      return counts ? function(fixed_point::rescale(-distance, to_fixed_)) : beyond;
    });
    return look_up(table, distances_);
  }

  Term sum_of_exponentials() const {
    const auto term = [](int64_t x) { return fixed_point::shift_rounding(fixed_point::exp_of_negative(x), kSumBits); };
    return map(term, 0).reduce(Reduction::kSum, -1);
  }

 private:
  Term distances_;
  fixed_point::Multiplier to_fixed_;
};

// Both the exponential, on [-10, 0], and the reciprocal are piecewise linear.
TensorId softmax_of_16_bits(const Node& node) {
  constexpr double kSteps = 65535;
  const auto table = [&](const std::function<double(double)>& function, double range, int64_t zero_point) {
    return make_table(node.builder, kI16, kI16, piecewise_linear(function, range / kSteps, zero_point, 2 / kSteps));
  };
  const double factor = double{input_encoding(node, 0).scale} * node.options.beta / (10 / kSteps);
  const Term logits = rescale(distances_from_maximum(node).apply(Function::kNeg), factor) + INT16_MAX;
  // A gather clamps its indices to the table.
  const Term powers = apply_table(table([](double x) { return std::exp(x); }, 10, INT16_MAX), kI16, logits).to(kI32);
  const Term sum = powers.reduce(Reduction::kSum, -1);
  const Term log = floor_log2(sum);
  const Term excess = (((shift_left(sum, 30 - log) >> 13) + 1) >> 1) - 0x18000;
  const Term inverse = apply_table(table([](double x) { return 1 / (1 + x); }, 1, INT16_MIN), kI16, excess).to(kI32);
  return saturate(node, max((((powers * inverse) >> (log - 1)) + 1) >> 1, 0));
}

Results softmax(const Node& node) {
  if (node.builder.type(node.input(0)) == kI16) return softmax_of_16_bits(node);
  const Encoding output = output_encoding(node);
  const Logits logits(node, node.options.beta);
  const Term sum = logits.sum_of_exponentials();
  const Term log = floor_log2(sum);
  const Term inverse = reciprocal(sum, log);
  const Term shift = static_cast<double>(8 * byte_size(output.type) - kSumBits) - log;
  return saturate(node, rescale(logits.map(fixed_point::exp_of_negative, 0), inverse, shift) + output.lowest());
}

// The output has four fractional bits.
Results log_softmax(const Node& node) {
  constexpr int64_t kSaturated = -(int64_t{1} << 30);
  const Logits logits(node, 1);
  const Term log = logarithm(logits.sum_of_exponentials());
  const Term shifted = logits.map([&](int64_t x) { return std::max(x, kSaturated); }, kSaturated) - log;
  return saturate(node, shift_rounding(shifted, 22) + input_encoding(node, 0).highest());
}

// The output has seven fractional bits.
Results l2_normalization(const Node& node) {
  const ElementType type = input_encoding(node, 0).type;
  if (type == kI16) reject("quantized int16 is not supported");
  const Term x = centred(node, 0);
  const InverseRoot root = inverse_square_root((x * x).reduce(Reduction::kSum, -1));
  return saturate(node, type == kU8 ? rescale(x * 128, root.mantissa, root.shift) + 128
                                    : rescale(x, root.mantissa, root.shift + 7));
}

constexpr auto kRules = std::to_array<Rule>({
    {"L2_NORMALIZATION", l2_normalization},
    {"LOG_SOFTMAX", log_softmax},
    {"SOFTMAX", softmax},
});

}  // namespace

std::span<const Rule> quantized_normalization_rules() { return kRules; }

}  // namespace litefuse::lowering

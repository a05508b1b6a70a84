// Quantized functions of one element. Most are tables of all values.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI16 = ElementType::kI16;

double scale_ratio(const Node& node) { return double{input_encoding(node, 0).scale} / output_encoding(node).scale; }

template <model::Activation kActivation>
Results activation(const Node& node) {
  return encode(node, rescale(centred(node, 0), scale_ratio(node)), kActivation);
}

Results relu_0_to_1(const Node& node) {
  const Term positive = max(rescale(centred(node, 0), scale_ratio(node)), 0);
  return encode(node, positive, model::kReluN1To1);
}

Results leaky_relu(const Node& node) {
  const Term x = centred(node, 0);
  const double from = input_encoding(node, 0).scale;
  const double to = output_encoding(node).scale;
  const Term below = rescale(x, from * node.options.alpha / to);
  return encode(node, select(x < 0, below, rescale(x, from / to)));
}

Results absolute(const Node& node) {
  return encode(node, rescale(centred(node, 0).apply(Function::kAbs), scale_ratio(node)));
}

// `function` goes from the input less its zero point to the output less its zero point.
TensorId tabulate(const Node& node, const std::function<int64_t(int64_t)>& function) {
  const Encoding from = input_encoding(node, 0);
  const int64_t zero_point = output_encoding(node).zero_point;
  if (from.type == kI16 && (from.zero_point != 0 || zero_point != 0)) reject("the zero points of int16 must be 0");
  const Term table = make_table(node.builder, from.type, from.type,
                                [&](int64_t value) { return function(value - from.zero_point) + zero_point; });
  return apply_table(table, from.type, input_term(node, 0)).id;
}

int64_t round_steps(float steps) { return std::llround(std::fmin(std::fmax(steps, -0x1p17F), 0x1p17F)); }

TensorId tabulate_real(const Node& node, const std::function<float(float)>& function) {
  const Encoding from = input_encoding(node, 0);
  const float output_scale = output_encoding(node).scale;
  if (from.type == kI16) return tabulate(node, piecewise_linear(function, from.scale, 0, output_scale));
  return tabulate(node, [&, inverse = std::min(1 / output_scale, std::numeric_limits<float>::max())](int64_t x) {
    return round_steps(function(from.scale * static_cast<float>(x)) * inverse);
  });
}

Results exponential(const Node& node) {
  return tabulate_real(node, [](float x) { return std::exp(x); });
}

Results elu(const Node& node) {
  return tabulate_real(node, [](float x) { return x < 0 ? std::expm1(x) : x; });
}

Results gelu(const Node& node) {
  constexpr float kRoot = 0.7978845608028654F;  // Of 2 / pi.
  if (node.options.approximate != 0)
    return tabulate_real(node, [](float x) { return 0.5F * x * (1 + std::tanh(kRoot * (x + 0.044715F * x * x * x))); });
  return tabulate_real(node, [](float x) { return 0.5F * x * std::erfc(x * (-std::numbers::sqrt2_v<float> / 2)); });
}

Results natural_logarithm(const Node& node) {
  const Encoding to = output_encoding(node);
  const float lowest = static_cast<float>(to.lowest() - to.zero_point) * to.scale;
  return tabulate_real(node, [lowest](float x) { return x > 0 ? std::log(x) : lowest; });
}

void forbid_negative(const Node& node) { node.builder.forbid((centred(node, 0) < 0).id, "a value is negative"); }

Results square_root(const Node& node) {
  forbid_negative(node);
  const float from = input_encoding(node, 0).scale;
  const float to = output_encoding(node).scale;
  return tabulate(node,
                  [&](int64_t x) { return round_steps(std::trunc(std::sqrt(from * static_cast<float>(x)) / to)); });
}

Results reciprocal_square_root(const Node& node) {
  constexpr int64_t kBits = 20;
  forbid_negative(node);
  const Encoding from = input_encoding(node, 0);
  const float to = output_encoding(node).scale;
  if (from.type == kI16)
    return tabulate_real(node, [to](float x) { return x > 0 ? 1 / std::sqrt(x) : INT16_MAX * to; });
  // The table is folded from the formula.
  const Term x = counting(node.builder, from.count()) + (from.lowest() - from.zero_point);
  const InverseRoot root = inverse_square_root(max(x, 0));
  fixed_point::Multiplier factor = fixed_point::to_multiplier(1.0 / (std::sqrt(from.scale) * to));
  factor.shift -= kBits;
  const Term steps = rescale(rescale(x.scalar(1), root.mantissa, root.shift + kBits), factor);
  return apply_table(x.with(encode(node, select(x > 0, steps, from.count()))), from.type, input_term(node, 0)).id;
}

// The logistic function at i / 24, with 16 fractional bits and half of its chord's error taken out.
int64_t logistic_knot(int64_t i) {
  const auto at = [i](double offset) { return 65536 / (1 + std::exp(-(static_cast<double>(i) + offset) / 24)); };
  return i == 255 ? 65535 : std::llround(at(0) + (at(0.5) - (at(0) + at(1)) / 2) / 2);
}

// Interpolates between those knots. tanh(x) is 2 * logistic(2 * x) - 1.
TensorId sigmoid_of_16_bits(const Node& node, bool is_tanh) {
  const float scale = input_encoding(node, 0).scale;
  if (std::abs(std::log2(output_encoding(node).scale) + 15) > 1e-3F) reject("the output's scale must be 2^-15");
  const float log = std::log2(scale) + 12;
  double factor = scale * 4096.0 * 3;
  int shift = 0;
  if (std::abs(log) < 1e-3F || (is_tanh && std::abs(log - 1) < 1e-3F)) factor = std::round(factor);
  if (factor > 0x1p30) reject("the input's scale is {}, which is out of range", scale);
  for (; factor <= 32767.0 / 2 && shift <= 30; ++shift) factor *= 2;
  std::array<int64_t, 256> knots{};
  for (size_t i = 0; i < knots.size(); ++i) knots.at(i) = logistic_knot(static_cast<int64_t>(i));
  const int bits = is_tanh ? 8 : 9;
  return tabulate(node, [&](int64_t value) {
    const int64_t x = (value * static_cast<int64_t>(factor) + (int64_t{1} << shift) / 2) >> shift;
    const int64_t piece = std::abs(x) >> bits;
    int64_t upper = is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
    if (piece < 255)
      upper = (knots.at(piece) << bits) + std::abs(x) % (1 << bits) * (knots.at(piece + 1) - knots.at(piece));
    if (is_tanh) return (x >= 0 ? upper - (1 << 23) + 128 : (1 << 23) - upper + 127) >> 8;
    return (x >= 0 ? upper + 512 : (1 << 25) - upper + 511) >> 10;
  });
}

Results logistic(const Node& node) {
  if (node.output_type() == kI16) return sigmoid_of_16_bits(node, false);
  return tabulate_real(node, [](float x) { return 1 / (1 + std::exp(-x)); });
}

Results hyperbolic_tangent(const Node& node) {
  if (node.output_type() == kI16) return sigmoid_of_16_bits(node, true);
  return tabulate_real(node, [](float x) { return std::tanh(x); });
}

// In 16-bit fixed point: x on the output's scale, times x / 6 + 1 / 2 clamped to [0, 1].
Results hard_swish(const Node& node) {
  if (byte_size(node.output_type()) != 1) reject("quantized {} is not supported", name(node.output_type()));
  const float fine_scale = input_encoding(node, 0).scale / 128;
  const fixed_point::Multiplier to_output = fixed_point::to_multiplier(fine_scale / output_encoding(node).scale);
  const fixed_point::Multiplier to_gate = fixed_point::to_multiplier(fine_scale / (3.0F / 32768));
  // That arithmetic cannot scale up, as the tiny scale of a dead tensor would need.
  if (to_output.shift > 0) return tabulate_real(node, [](float x) { return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F); });
  const auto multiply = [](int64_t x, const fixed_point::Multiplier& factor) {
    return (x * fixed_point::short_mantissa(factor) + (1 << 14)) >> 15;
  };
  const auto doubled = [](int64_t x, int64_t times) {
    return std::clamp<int64_t>(x * (int64_t{1} << times), INT16_MIN, INT16_MAX);
  };
  return tabulate(node, [&](int64_t value) {
    const int64_t x = value * 128;
    const int64_t gate = to_gate.shift > 0 ? doubled(multiply(doubled(x, to_gate.shift - 1), to_gate), 1)
                                           : fixed_point::shift_rounding(multiply(x, to_gate), -to_gate.shift);
    return fixed_point::shift_rounding(((gate + 32768) >> 1) * multiply(x, to_output) / 32768, -to_output.shift);
  });
}

constexpr auto kRules = std::to_array<Rule>({
    {"ABS", absolute},
    {"ELU", elu},
    {"EXP", exponential},
    {"GELU", gelu},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"LOG", natural_logarithm},
    {"LOGISTIC", logistic},
    {"RELU", activation<model::kRelu>},
    {"RELU6", activation<model::kRelu6>},
    {"RELU_0_TO_1", relu_0_to_1},
    {"RELU_N1_TO_1", activation<model::kReluN1To1>},
    {"RSQRT", reciprocal_square_root},
    {"SQRT", square_root},
    {"TANH", hyperbolic_tangent},
});

}  // namespace

std::span<const Rule> quantized_function_rules() { return kRules; }

}  // namespace litefuse::lowering

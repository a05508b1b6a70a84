// Conversions of quantized tensors, and ops that combine their elements.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

using enum Function;
constexpr ElementType kI16 = ElementType::kI16;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kF32 = ElementType::kF32;

float input_scale(const Node& node, size_t input) { return input_encoding(node, input).scale; }
float output_scale(const Node& node) { return output_encoding(node).scale; }

// A tensor's scales and zero points, as floats that broadcast against it.
std::pair<Term, Term> scales_and_zero_points(const model::Tensor& tensor, Term values) {
  const model::Quantization& quantization = tensor.quantization;
  const int64_t count = std::ssize(quantization.scales);
  Shape along;
  if (count == 1) {
    encoding_of(tensor);
  } else {
    const int64_t axis = resolve_axis(quantization.axis, values.rank());
    if (quantization.block_size > 0 || values.shape()[axis] != count)
      reject("\"{}\" has {} scales for axis {} of {}", tensor.name, count, axis, to_string(values.shape()));
    along.assign(values.rank() - axis, 1);
    along[0] = count;
  }
  const Term scales = float_constant(*values.builder, along, quantization.scales);
  return {scales, integer_constant(*values.builder, kI32, along, quantization.zero_points).to(kF32)};
}

Results quantize(const Node& node) {
  const Term x = input_term(node, 0);
  if (x.type() != kF32)
    return encode(node,
                  rescale(centred(node, 0), double{encoding_of(node.declared_input(0)).scale} / output_scale(node)));
  const ElementType type = node.output_type();
  if (is_float(type) || byte_size(type) > 2) reject("quantizing to {} is not supported", name(type));
  const auto [scales, zero_points] = scales_and_zero_points(node.declared_output(), x);
  // Devices may flush a subnormal scale to zero.
  const Term rounded = (x / max(scales, std::numeric_limits<float>::min())).apply(kRoundAway);
  // A NaN becomes the lowest value, as in LiteRT's reference kernel.
  const Term steps = min(select(rounded > -0x1p16, rounded, -0x1p16), 0x1p16).to(kI32) + zero_points.to(kI32);
  return clamp(steps, Encoding{type}.lowest(), Encoding{type}.highest()).to(type).id;
}

Results dequantize(const Node& node) {
  const Term x = input_term(node, 0);
  const auto [scales, zero_points] = scales_and_zero_points(node.declared_input(0), x);
  return ((x.to(kF32) - zero_points) * scales).id;
}

// Both inputs on one fine scale, which is `unit`.
struct Aligned {
  Term first;
  Term second;
  double unit;
};

Aligned align(const Node& node, double headroom) {
  const double common = 2 * std::max(input_scale(node, 0), input_scale(node, 1));
  const auto operand = [&](size_t i) { return rescale(centred(node, i) * headroom, input_scale(node, i) / common); };
  return {operand(0), operand(1), common / headroom};
}

// The exponent of a scale that LiteRT takes for a power of two.
std::optional<int64_t> exponent_of(float scale) {
  const float log = std::log2(scale);
  return std::abs(log - std::round(log)) < 1e-3F ? std::optional(std::llround(log)) : std::nullopt;
}

template <Function kFunction>
Results add_or_subtract(const Node& node) {
  const bool is_wide = node.output_type() == kI16;
  const auto first = exponent_of(input_scale(node, 0));
  const auto second = exponent_of(input_scale(node, 1));
  const auto result = exponent_of(output_scale(node));
  if (is_wide && node.options.pot_scale_int16 != 0 && first && second && result &&
      std::max(*first, *second) == *result) {
    const auto operand = [&](size_t i, int64_t exponent) {
      return shift_rounding(centred(node, i), std::min<int64_t>(*result - exponent, 30));
    };
    const Term x = operand(0, *first);
    return encode(node, apply(kFunction, x, operand(1, *second)), node.options.activation);
  }
  const auto [x, y, unit] = align(node, is_wide ? 0x1p15 : 0x1p20);
  return encode(node, rescale(apply(kFunction, x, y), unit / output_scale(node)), node.options.activation);
}

Results squared_difference(const Node& node) {
  const auto [x, y, unit] = align(node, node.output_type() == kI16 ? 1 : 0x1p7);
  return encode(node, rescale(apply(kSquaredDifference, x, y), unit * unit / output_scale(node)));
}

Results multiply(const Node& node) {
  const Term x = centred(node, 0);
  const Term product = x * centred(node, 1);
  if (node.builder.type(node.input(0)) == kI16 && byte_size(node.output_type()) == 1) {
    // LiteRT takes both for fractions, whatever their scales.
    return encode(node, shift_rounding((product + (1 << 14)) >> 15, 8), node.options.activation);
  }
  return encode(node, rescale(product, double{input_scale(node, 0)} * input_scale(node, 1) / output_scale(node)),
                node.options.activation);
}

Results divide(const Node& node) {
  const auto factor =
      fixed_point::to_multiplier(input_scale(node, 0) / (double{input_scale(node, 1)} * output_scale(node)));
  const Term y = centred(node, 1);
  node.builder.forbid(equal(y, 0).id, "an integer is divided by zero");
  const Term x = centred(node, 0) * y.apply(kSign);
  const Term divisor = max(y.apply(kAbs), 1);
  const Term log = floor_log2(divisor);
  const Term headroom = 31 - floor_log2(apply(kXor, x, x >> 31) * 2 + 1);
  const Term quotient = rescale(x, reciprocal(divisor, log), headroom);
  // The quotient fills its word, so a shift to the left could only overflow. Without one, it saturates.
  const Term shift = min(static_cast<double>(factor.shift) - log - headroom, -1);
  return encode(node, rescale(quotient, factor.mantissa, shift), node.options.activation);
}

Results prelu(const Node& node) {
  const Term x = centred(node, 0);
  const Term slopes = centred(node, 1);
  const Term below = rescale(
      x * slopes, double{input_scale(node, 0)} * encoding_of(node.declared_input(1)).scale / output_scale(node));
  return encode(node, select(x < 0, below, rescale(x, double{input_scale(node, 0)} / output_scale(node))));
}

template <Function kFunction, bool kNegated = false>
Results compare(const Node& node) {
  const auto operand = [&](size_t i) {
    const Term x = centred(node, i);
    // LiteRT orders int16 as it is stored.
    if (kFunction != kEqual && input_term(node, i).type() == kI16) return x;
    return rescale(x * 256, encoding_of(node.declared_input(i)).scale);
  };
  const Term x = operand(0);
  const Term holds = apply(kFunction, x, operand(1));
  return (kNegated ? equal(holds, 0) : holds).id;
}

Results concatenation(const Node& node) {
  const Encoding to = output_encoding(node);
  std::vector<Term> parts;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Encoding from = input_encoding(node, i);
    const float scale = from.scale * (1 / to.scale);
    const float bias = static_cast<float>(-from.zero_point) * scale;
    const auto convert = [&](int64_t value) {
      const float steps = std::round(static_cast<float>(value) * scale + bias);
      return static_cast<int64_t>(std::fmin(std::fmax(steps, -0x1p16F), 0x1p16F)) + to.zero_point;
    };
    const Term part = input_term(node, i);
    // LiteRT joins int16 as it is stored.
    const bool stays = from == to || to.type == kI16;
    parts.push_back(stays ? part : apply_table(make_table(node.builder, to.type, to.type, convert), to.type, part));
  }
  return concatenate(parts, node.options.axis).id;
}

template <bool kMean>
Results sum(const Node& node) {
  const Term x = centred(node, 0);
  const Term total = x.with(reduce_as_told(node, Reduction::kSum, x.id));
  const int64_t count = element_count(x.shape()) / std::max<int64_t>(element_count(total.shape()), 1);
  fixed_point::Multiplier factor = fixed_point::to_multiplier(double{input_scale(node, 0)} / output_scale(node));
  if (kMean && count > 0) {
    const int64_t shift = std::min<int64_t>(
        {static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count))) - 1, 32, 31 + factor.shift});
    factor = {(factor.mantissa << shift) / count, factor.shift - shift};
  }
  return encode(node, rescale_saturating(total, factor));
}

// Each step is rescaled by an equal share, so the factors must be taken one by one.
Results product(const Node& node) {
  constexpr int64_t kMaxFactors = 1024;
  const Term x = centred(node, 0);
  const std::vector<int64_t> axes = reduced_axes(node);
  const Shape shape = reduced_shape(node);
  std::vector<int64_t> order = axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  const int64_t count = element_count(x.shape()) / std::max<int64_t>(element_count(shape), 1);
  if (count < 1 || count > kMaxFactors) reject("it has {} factors but must have 1 to {}", count, kMaxFactors);
  const Term factors = x.emit(op::Transpose{order}).reshape({count, element_count(shape)});
  const double share = input_scale(node, 0) / std::pow(double{output_scale(node)}, 1 / static_cast<double>(count));
  Term total = factors.slice(0, 0, 1);
  for (int64_t i = 1; i < count; ++i) {
    const Term wide = total.to(ElementType::kI64);
    total = rescale(wide * factors.slice(0, i, 1).to(ElementType::kI64), share, Rounding::kShortMantissa);
  }
  return encode(node, rescale(total, share, Rounding::kShortMantissa).reshape(shape));
}

constexpr auto kRules = std::to_array<Rule>({
    {"ADD", add_or_subtract<kAdd>},
    {"CONCATENATION", concatenation},
    {"DEQUANTIZE", dequantize},
    {"DIV", divide},
    {"EQUAL", compare<kEqual>},
    {"GREATER", compare<kLessEqual, true>},
    {"GREATER_EQUAL", compare<kLess, true>},
    {"LESS", compare<kLess>},
    {"LESS_EQUAL", compare<kLessEqual>},
    {"MEAN", sum<true>},
    {"MUL", multiply},
    {"NOT_EQUAL", compare<kEqual, true>},
    {"PRELU", prelu},
    {"QUANTIZE", quantize},
    {"REDUCE_PROD", product},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", add_or_subtract<kSub>},
    {"SUM", sum<false>},
});

}  // namespace

std::span<const Rule> quantized_rules() { return kRules; }

}  // namespace litefuse::lowering

// Elementwise ops, reductions and normalizations.
#include <array>
#include <cmath>

#include "base/error.h"
#include "graph/build/term.h"
#include "litert/lower/rule_tables.h"

namespace litefuse::lowering {
namespace {

using enum Function;

template <Function kFunction>
Results unary(const Node& node) {
  return node.builder.apply(kFunction, node.input(0));
}

template <Function kFunction>
Results binary(const Node& node) {
  return node.activate(node.builder.apply(kFunction, node.input(0), node.input(1)));
}

template <Function kFunction>
Results divide(const Node& node) {
  GraphBuilder& b = node.builder;
  if (!is_float(b.type(node.input(1))))
    b.forbid(b.apply_scalar(kEqual, node.input(1), 0), "an integer is divided by zero");
  return binary<kFunction>(node);
}

template <Function kFunction>
Results swapped(const Node& node) {
  return node.builder.apply(kFunction, node.input(1), node.input(0));
}

Results logical_not(const Node& node) { return node.builder.apply_scalar(kEqual, node.input(0), 0); }

Results not_equal(const Node& node) { return node.builder.apply_scalar(kEqual, binary<kEqual>(node).ids[0], 0); }

Results select_v2(const Node& node) { return node.builder.select(node.input(0), node.input(1), node.input(2)); }

// A condition of rank 1 picks whole rows.
Results select(const Node& node) {
  Shape condition = node.shape(0);
  if (condition.size() == 1) condition.resize(std::max<size_t>(node.shape(1).size(), 1), 1);
  return node.builder.select(node.builder.reshape(node.input(0), condition), node.input(1), node.input(2));
}

Results cast(const Node& node) { return node.builder.cast(node.input(0), node.output_type()); }

// Between widths, the narrower type has one more axis, from the lowest bits up.
Results bitcast(const Node& node) {
  Term x{&node.builder, node.input(0)};
  const ElementType to = node.declared_output().type.value_or(ElementType::kF32);
  if (x.type() == ElementType::kF16 || to == ElementType::kF16 || node.declared_input(0).type != x.type())
    reject("float16 cannot be reinterpreted");
  if (x.type() == ElementType::kBool || to == ElementType::kBool) reject("bools cannot be reinterpreted");
  if (is_float(x.type())) x = x.bits_as(ElementType::kI32);
  const ElementType integer = is_float(to) ? ElementType::kI32 : to;
  const int64_t from_bits = 8 * byte_size(x.type());
  const int64_t to_bits = 8 * byte_size(to);
  Shape shape = x.shape();
  if (from_bits > to_bits) {
    shape.push_back(1);
    x = x.reshape(shape) >> (counting(node.builder, from_bits / to_bits) * to_bits).to(x.type());
  } else if (from_bits < to_bits) {
    const int64_t parts = to_bits / from_bits;
    if (shape.empty() || shape.back() != parts) reject("{} must end in {}", to_string(shape), parts);
    const double unit = std::ldexp(1, static_cast<int>(from_bits));
    const Term limbs = apply(kFloorMod, x.to(ElementType::kI64), unit);
    x = limbs.slice(-1, parts - 1, 1);
    for (int64_t part = parts - 2; part >= 0; --part) x = x * unit + limbs.slice(-1, part, 1);
    shape.pop_back();
    x = x.reshape(shape);
  }
  return (is_float(to) ? x.to(integer).bits_as(to) : x.to(to)).id;
}

Results power(const Node& node) {
  const Term exponents{&node.builder, node.input(1)};
  if (!is_float(exponents.type())) node.builder.forbid((exponents < 0).id, "an integer's exponent is negative");
  return binary<kPow>(node);
}

Results right_shift(const Node& node) {
  const Term x{&node.builder, node.input(0)};
  return (x >> min(x.with(node.input(1)), 8 * byte_size(x.type()) - 1)).id;
}

Results local_response_normalization(const Node& node) {
  GraphBuilder& b = node.builder;
  const Shape shape = b.shape(node.input(0, 4));
  const int64_t radius = std::min<int64_t>(node.options.radius, shape[3]);
  if (radius < 0) reject("the radius is {} but must not be negative", radius);
  const TensorId squares = b.reshape(b.apply(kSquare, node.input(0)), {shape[0], shape[1] * shape[2], shape[3], 1});
  const op::Pool neighbours{Reduction::kSum, {{}, {.size = 2 * radius + 1, .pad_before = radius, .pad_after = radius}}};
  const TensorId energy = b.apply_scalar(kMul, b.reshape(b.emit(neighbours, {squares}), shape), node.options.alpha);
  return b.apply(kMul, node.input(0),
                 b.apply_scalar(kPow, b.apply_scalar(kAdd, energy, node.options.bias), -node.options.beta));
}

template <model::Activation kActivation>
Results activation(const Node& node) {
  return node.activate(node.input(0), kActivation);
}

Results relu_0_to_1(const Node& node) {
  const TensorId positive = node.activate(node.input(0), model::kRelu);
  return node.builder.apply(kMin, positive, node.builder.graph.add_scalar(1));
}

Results leaky_relu(const Node& node) {
  return node.builder.apply(kPrelu, node.input(0), node.builder.graph.add_scalar(node.options.alpha));
}

Results gelu(const Node& node) {
  return node.builder.apply(node.options.approximate != 0 ? kGeluTanh : kGelu, node.input(0));
}

// Rounds to a grid of 2^num_bits values, whose range is shifted so that zero is one of them.
Results fake_quant(const Node& node) {
  const model::Options& options = node.options;
  if (options.num_bits < 2 || options.num_bits > 16)
    reject("num_bits is {} but must be from 2 to 16", options.num_bits);
  if (!(options.min < options.max)) reject("its range is from {} to {}", options.min, options.max);
  const float first = options.narrow_range != 0 ? 1 : 0;
  const auto last = static_cast<float>((1 << options.num_bits) - 1);
  const float scale = (options.max - options.min) / (last - first);
  const float zero_point = std::round(std::clamp(first - options.min / scale, first, last));
  const float lowest = (first - zero_point) * scale;
  const Term x = clamp(Term{&node.builder, node.input(0)}, lowest, (last - zero_point) * scale);
  return (((x - lowest) * (1 / scale)).apply(kRoundAway) * scale + lowest).id;
}

Results add_n(const Node& node) {
  TensorId sum = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = node.builder.apply(kAdd, sum, node.input(i));
  return sum;
}

template <Reduction kReduction>
Results reduce(const Node& node) {
  GraphBuilder& b = node.builder;
  const TensorId x = node.input(0);
  if (kReduction != Reduction::kMean || is_float(b.type(x))) return reduce_as_told(node, kReduction, x);
  const TensorId sum = reduce_as_told(node, Reduction::kSum, b.cast(x, ElementType::kI64));
  const int64_t count = element_count(b.shape(x)) / std::max<int64_t>(element_count(b.shape(sum)), 1);
  return b.cast(b.apply_scalar(kDiv, sum, static_cast<double>(count)), b.type(x));
}

TensorId reduce_last_axis(GraphBuilder& b, Reduction reduction, TensorId x) {
  return b.emit(op::Reduce{reduction, {resolve_axis(-1, b.rank(x))}}, {x});
}

TensorId subtract_max(GraphBuilder& b, TensorId x) { return b.apply(kSub, x, reduce_last_axis(b, Reduction::kMax, x)); }

Results softmax(const Node& node) {
  GraphBuilder& b = node.builder;
  TensorId shifted = subtract_max(b, node.input(0));
  // Beta is applied after the subtraction, since it could carry a mask's lowest float to infinity.
  if (node.options.beta != 1) shifted = b.apply(kMul, shifted, b.graph.add_scalar(node.options.beta));
  const TensorId powers = b.apply(kExp, shifted);
  return b.apply(kDiv, powers, reduce_last_axis(b, Reduction::kSum, powers));
}

Results log_softmax(const Node& node) {
  GraphBuilder& b = node.builder;
  const TensorId shifted = subtract_max(b, node.input(0));
  return b.apply(kSub, shifted, b.apply(kLog, reduce_last_axis(b, Reduction::kSum, b.apply(kExp, shifted))));
}

Results l2_normalization(const Node& node) {
  constexpr float kMinNorm = 1e-6F;
  GraphBuilder& b = node.builder;
  const TensorId norm = b.apply(kSqrt, reduce_last_axis(b, Reduction::kSum, b.apply(kSquare, node.input(0))));
  return node.activate(b.apply(kDiv, node.input(0), b.apply(kMax, norm, b.graph.add_scalar(kMinNorm))));
}

constexpr auto kRules = std::to_array<Rule>({
    {"ABS", unary<kAbs>},
    {"ADD", binary<kAdd>},
    {"ADD_N", add_n},
    {"ATAN2", binary<kAtan2>},
    {"BITCAST", bitcast, Trait::kIgnoresScale},
    {"BITWISE_XOR", binary<kXor>, Trait::kIgnoresScale},
    {"CAST", cast, Trait::kIgnoresScale},
    {"CEIL", unary<kCeil>},
    {"COS", unary<kCos>},
    {"DIV", divide<kDiv>},
    {"ELU", unary<kElu>},
    {"EQUAL", binary<kEqual>},
    {"EXP", unary<kExp>},
    {"FAKE_QUANT", fake_quant},
    {"FLOOR", unary<kFloor>},
    {"FLOOR_DIV", divide<kFloorDiv>, Trait::kIgnoresScale},
    {"FLOOR_MOD", divide<kFloorMod>, Trait::kIgnoresScale},
    {"GELU", gelu},
    {"GREATER", swapped<kLess>},
    {"GREATER_EQUAL", swapped<kLessEqual>},
    {"HARD_SWISH", unary<kHardSwish>},
    {"L2_NORMALIZATION", l2_normalization},
    {"LEAKY_RELU", leaky_relu},
    {"LESS", binary<kLess>},
    {"LESS_EQUAL", binary<kLessEqual>},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
    {"LOG", unary<kLog>},
    {"LOGICAL_AND", binary<kMin>},
    {"LOGICAL_NOT", logical_not},
    {"LOGICAL_OR", binary<kMax>},
    {"LOGISTIC", unary<kSigmoid>},
    {"LOG_SOFTMAX", log_softmax},
    {"MAXIMUM", binary<kMax>, Trait::kIgnoresScale},
    {"MEAN", reduce<Reduction::kMean>},
    {"MINIMUM", binary<kMin>, Trait::kIgnoresScale},
    {"MUL", binary<kMul>},
    {"NEG", unary<kNeg>, Trait::kIgnoresScale},
    {"NOT_EQUAL", not_equal},
    {"POW", power},
    {"PRELU", binary<kPrelu>},
    {"REDUCE_ALL", reduce<Reduction::kMin>},
    {"REDUCE_ANY", reduce<Reduction::kMax>},
    {"REDUCE_MAX", reduce<Reduction::kMax>, Trait::kIgnoresScale},
    {"REDUCE_MIN", reduce<Reduction::kMin>, Trait::kIgnoresScale},
    {"REDUCE_PROD", reduce<Reduction::kProduct>},
    {"RELU", activation<model::kRelu>},
    {"RELU6", activation<model::kRelu6>},
    {"RELU_0_TO_1", relu_0_to_1},
    {"RELU_N1_TO_1", activation<model::kReluN1To1>},
    {"RIGHT_SHIFT", right_shift, Trait::kIgnoresScale},
    {"ROUND", unary<kRound>},
    {"RSQRT", unary<kRsqrt>},
    {"SELECT", select, Trait::kIgnoresScale},
    {"SELECT_V2", select_v2, Trait::kIgnoresScale},
    {"SIGN", unary<kSign>},
    {"SIN", unary<kSin>},
    {"SOFTMAX", softmax},
    {"SQRT", unary<kSqrt>},
    {"SQUARE", unary<kSquare>},
    {"SQUARED_DIFFERENCE", binary<kSquaredDifference>},
    {"SUB", binary<kSub>},
    {"SUM", reduce<Reduction::kSum>},
    {"TANH", unary<kTanh>},
});

}  // namespace

std::span<const Rule> arithmetic_rules() { return kRules; }

}  // namespace litefuse::lowering

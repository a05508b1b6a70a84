#include "litert/quantized/quantized.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace litefuse::lowering {

Encoding encoding_of(const model::Tensor& tensor) {
  const model::Quantization& quantization = tensor.quantization;
  const ElementType type = tensor.type.value_or(ElementType::kF32);
  if (is_float(type) || type == ElementType::kBool || byte_size(type) > 4 || quantization.scales.size() != 1)
    reject("\"{}\" must be quantized, with one scale", tensor.name);
  const Encoding encoding{type, quantization.scales[0], quantization.zero_points.at(0)};
  if (!std::isfinite(encoding.scale) || encoding.scale <= 0)
    reject("\"{}\" has the scale {}", tensor.name, encoding.scale);
  if (encoding.zero_point < encoding.lowest() || encoding.zero_point > encoding.highest()) {
    reject("\"{}\" has the zero point {}", tensor.name, encoding.zero_point);
  }
  return encoding;
}

Encoding input_encoding(const Node& node, size_t input) {
  const ElementType type = node.builder.type(node.input(input));
  if (type != node.output_type() || byte_size(type) > 2)
    reject("from quantized {} to {} is not supported", name(type), name(node.output_type()));
  return encoding_of(node.declared_input(input));
}

Encoding output_encoding(const Node& node) { return encoding_of(node.declared_output()); }

Term centred(const Node& node, size_t input, ElementType type) {
  const Term values = input_term(node, input).to(type);
  const int64_t zero_point = encoding_of(node.declared_input(input)).zero_point;
  return zero_point == 0 ? values : values - zero_point;
}

TensorId saturate(const Node& node, Term values, int32_t activation) {
  const Encoding output = output_encoding(node);
  const auto bound = [&](float real) {
    const double value = static_cast<double>(output.zero_point) + std::round(real / output.scale);
    return std::clamp(value, static_cast<double>(output.lowest()), static_cast<double>(output.highest()));
  };
  const auto [lowest, highest] = activation_range(activation);
  return clamp(values, bound(lowest), bound(highest)).to(output.type).id;
}

TensorId encode(const Node& node, Term centred_values, int32_t activation) {
  return saturate(node, centred_values + output_encoding(node).zero_point, activation);
}

Term make_table(GraphBuilder& b, ElementType from, ElementType to, const std::function<int64_t(int64_t)>& function) {
  const Encoding source{from};
  const Encoding target{to};
  std::vector<int64_t> table;
  table.reserve(source.count());
  for (int64_t value = source.lowest(); value <= source.highest(); ++value)
    table.push_back(std::clamp(function(value), target.lowest(), target.highest()));
  return integer_constant(b, to, {source.count()}, table);
}

Term apply_table(Term table, ElementType from, Term values) {
  return look_up(table, values.to(ElementType::kI32) - Encoding{from}.lowest());
}

template <typename Real>
std::function<int64_t(int64_t)> piecewise_linear(const std::function<Real(Real)>& function, Real input_scale,
                                                 int64_t input_zero_point, Real output_scale) {
  constexpr int kPieces = 512;
  const Real first = input_scale * static_cast<Real>(INT16_MIN - input_zero_point);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - input_zero_point);
  const Real width = (last - first) / kPieces;
  const Real gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto at = [&](int piece) { return first + static_cast<Real>(piece) * width; };
  std::vector<int64_t> knots;
  const auto add_knot = [&](Real value) {
    knots.push_back(static_cast<int64_t>(std::fmin(std::fmax(value, Real{INT16_MIN}), Real{INT16_MAX})));
  };
  for (int piece = 0; piece < kPieces; ++piece) {
    // Each knot takes half of the error in the middle of its piece.
    const Real knot = std::round(function(at(piece)) * gain);
    const Real chord = std::round((function(at(piece + 1)) * gain + knot) / 2);
    add_knot(knot - std::round((chord - std::round(function(at(piece) + width / 2) * gain)) / 2));
  }
  add_knot(std::round(function(last) * gain));
  return [knots](int64_t value) {
    const int64_t piece = (value - INT16_MIN) >> 7;
    const auto slope = static_cast<int16_t>(knots[piece + 1] - knots[piece]);
    return int64_t{static_cast<int16_t>(knots[piece] + ((slope * (value & 127) + 64) >> 7))};
  };
}

template std::function<int64_t(int64_t)> piecewise_linear(const std::function<float(float)>&, float, int64_t, float);
template std::function<int64_t(int64_t)> piecewise_linear(const std::function<double(double)>&, double, int64_t,
                                                          double);

}  // namespace litefuse::lowering

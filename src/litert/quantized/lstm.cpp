// The LSTM with 8-bit inputs, weights and outputs, and 16-bit gates and cells.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "litert/ops/lstm.h"
#include "litert/quantized/integer_matmul.h"

namespace litefuse::lowering::lstm {
namespace {

constexpr ElementType kI8 = ElementType::kI8;
constexpr ElementType kI16 = ElementType::kI16;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;
constexpr size_t kHidden = 4;        // The index of the intermediate before the projection.
constexpr int kGateIntegerBits = 3;  // Of the arguments of the gates' functions.

Term saturate_to_16_bits(Term x) { return clamp(x, INT16_MIN, INT16_MAX); }

// `limit` is in quantization steps. One below 1 means no clipping.
Term clip(Term x, float limit, float highest) {
  const float bound = std::trunc(std::fmin(limit, highest));
  return limit >= 1 ? clamp(x, -bound, bound) : x;
}

Term multiply(Term stored, int64_t zero_point, const std::vector<Limb>& weights) {
  return integer_matmul(op::MatMul{.transpose_b = true}, {stored, zero_point}, weights, kI32);
}

class Cell {
 public:
  explicit Cell(const Layout& layout)
      : layout_(layout),
        node_(layout.node),
        has_layer_norm_(layout.has(kForget.layer_norm)),
        state_(encoding_of(node_.declared_input(kOutputState))),
        hidden_(encoding_of(node_.intermediate(kHidden))),
        cell_exponent_(static_cast<int>(std::lround(std::log2(scale_of(kCellState))))),
        recurrent_(limbs_of({layout.joined(&Gate::recurrent_weights)})) {
    if (node_.has_input(kProjection)) projection_ = limbs_of({input_term(node_, kProjection)});
    if (cell_exponent_ < -15 || cell_exponent_ > -9) reject("the cell's scale must be from 2^-15 to 2^-9");
    const auto table = [&](int64_t (*function)(int64_t, int), int integer_bits) {
      return make_table(node_.builder, kI16, kI16, [&](int64_t x) { return function(x, integer_bits); });
    };
    logistic_ = table(fixed_point::logistic, kGateIntegerBits);
    gate_tanh_ = table(fixed_point::hyperbolic_tangent, kGateIntegerBits);
    cell_tanh_ = table(fixed_point::hyperbolic_tangent, 15 + cell_exponent_);
  }

  Term from_input() const {
    const Encoding input = encoding_of(node_.declared_input(0));
    Term sums = multiply(input_term(node_, 0), input.zero_point, limbs_of({layout_.joined(&Gate::input_weights)}));
    if (!has_layer_norm_) sums = sums + layout_.joined(&Gate::bias);
    return saturate_to_16_bits(rescale_gates(sums, &Gate::input_weights, input.scale));
  }

  State operator()(Term share, const State& last) const {
    const Term recurrent = multiply(last.output, state_.zero_point, recurrent_);
    const Term sums = saturate_to_16_bits(rescale_gates(recurrent, &Gate::recurrent_weights, state_.scale) + share);
    const Term last_cell = last.cell.to(kI32);
    const Term kept = open(kForget, sums, last_cell);
    const Term admitted = layout_.has(kInput.input_weights) ? open(kInput, sums, last_cell) : INT16_MAX - kept;
    const Term added = shift_rounding(admitted * open(kCandidate, sums, last_cell), 30 + cell_exponent_);
    const Term cell = clip(saturate_to_16_bits(shift_rounding(kept * last_cell, 15) + added),
                           node_.options.cell_clip / scale_of(kCellState), INT16_MAX);
    const Term shown = open(kOutput, sums, cell);
    const Term hidden = rescale(shown * apply_table(cell_tanh_, kI16, cell).to(kI32), 0x1p-30F / hidden_.scale);
    const Term output =
        node_.has_input(kProjection) ? project(hidden) : clamp(hidden + hidden_.zero_point, INT8_MIN, INT8_MAX);
    return {output.to(kI8), cell.to(kI16)};
  }

 private:
  float scale_of(size_t input) const {
    node_.input(input);
    return encoding_of(node_.declared_input(input)).scale;
  }

  float sum_scale(const Gate& gate) const {
    return has_layer_norm_ ? encoding_of(node_.intermediate(gate.number)).scale : 0x1p-12F;
  }

  Term rescale_gates(Term sums, int Gate::*weights, float operand_scale) const {
    std::vector<double> factors;
    for (const Gate& gate : layout_.gates)
      factors.insert(factors.end(), layout_.cells, scale_of(gate.*weights) * operand_scale / sum_scale(gate));
    return rescale(sums, factors, Rounding::kTwice);
  }

  // LiteRT takes the cells in rows as long as the output's, so with a projection it misses some.
  Term peephole_weights(const Gate& gate) const {
    const int64_t width = std::min(layout_.outputs, layout_.cells);
    const Term row = input_term(node_, gate.peephole).to(kI32).slice(0, 0, width);
    // Unless time is the major axis, it takes a sequence's batch item by item.
    if (layout_.form == Form::kSequence && node_.options.time_major == 0) return row.pad(0, 0, layout_.cells - width);
    const Term used = row.emit(op::Broadcast{{layout_.batch, width}}).reshape({layout_.batch * width});
    return used.pad(0, 0, layout_.batch * (layout_.cells - width)).reshape({layout_.batch, layout_.cells});
  }

  // Means have ten fractional bits.
  Term normalize(const Gate& gate, Term x) const {
    const float scale = scale_of(gate.layer_norm);
    const Term wide = x.to(kI64);
    const Term mean = wide.reduce(Reduction::kSum, -1) * 1024 / layout_.cells;
    const Term power = (wide * wide).reduce(Reduction::kSum, -1) * ((1 << 20) / layout_.cells);
    const Term variance = ((power - mean * mean) / 0x1p20).to(kI32);
    const InverseRoot root =
        inverse_square_root(select(variance > 0, variance, std::trunc(std::clamp(10000 * scale, 1.0F, 0x1p30F))));
    const Term normal = rescale(x * 1024 - mean.to(kI32), root.mantissa, root.shift);
    const Term weighted = normal * input_term(node_, gate.layer_norm).to(kI32) + input_term(node_, gate.bias);
    return saturate_to_16_bits(rescale(shift_rounding(weighted, 10), scale * 0x1p12));
  }

  Term open(const Gate& gate, Term sums, Term cell) const {
    Term x = layout_.part(sums, gate);
    if (layout_.has(gate.peephole)) {
      const float factor = std::ldexp(scale_of(gate.peephole), cell_exponent_) / sum_scale(gate);
      x = saturate_to_16_bits(x + rescale(cell * peephole_weights(gate), factor));
    }
    if (has_layer_norm_) x = normalize(gate, x);
    return apply_table(gate.number == kCandidate.number ? gate_tanh_ : logistic_, kI16, x).to(kI32);
  }

  // LiteRT gives the hidden values' zero point the opposite sign here.
  Term project(Term hidden) const {
    const Term stored = clamp(hidden - hidden_.zero_point, INT8_MIN, INT8_MAX).to(kI8);
    Term sums = multiply(stored, -hidden_.zero_point, projection_);
    if (node_.has_input(kProjectionBias)) sums = sums + input_term(node_, kProjectionBias);
    const Term output = rescale(sums, scale_of(kProjection) * hidden_.scale / state_.scale) + state_.zero_point;
    return clip(clamp(output, INT8_MIN, INT8_MAX), node_.options.proj_clip / output_encoding(node_).scale, INT8_MAX);
  }

  const Layout& layout_;
  const Node& node_;
  bool has_layer_norm_;
  Encoding state_;
  Encoding hidden_;
  int cell_exponent_;
  std::vector<Limb> recurrent_;
  std::vector<Limb> projection_;
  Term logistic_;
  Term gate_tanh_;
  Term cell_tanh_;
};

}  // namespace

TensorId lower_quantized(const Layout& layout) {
  const Node& node = layout.node;
  const auto type_of = [&](size_t input) { return input_term(node, input).type(); };
  if (type_of(0) != kI8 || type_of(kOutputState) != kI8 || type_of(kCellState) != kI16 ||
      node.intermediate_count() != kHidden + 1)
    reject("a quantized LSTM must have an int8 input and output, an int16 cell and five intermediates");
  const Cell cell(layout);
  return run_steps(layout, cell.from_input(), cell).id;
}

}  // namespace litefuse::lowering::lstm

#pragma once

#include <functional>

#include "litert/lower/rule.h"
#include "litert/quantized/fixed_terms.h"

// What the rules for quantized ops share. They give exactly the integers that LiteRT's reference kernels do.
namespace litefuse::lowering {

// Of a tensor that has one scale.
struct Encoding {
  ElementType type = ElementType::kI8;
  float scale = 1;
  int64_t zero_point = 0;

  int64_t count() const { return int64_t{1} << (8 * byte_size(type)); }
  int64_t lowest() const { return type == ElementType::kU8 ? 0 : -count() / 2; }
  int64_t highest() const { return lowest() + count() - 1; }
  bool operator==(const Encoding&) const = default;
};

// Throws an InputError unless the tensor has integers of 8, 16 or 32 bits, and one valid scale and zero point.
Encoding encoding_of(const model::Tensor& tensor);

// Of an input that has 8 or 16 bits and the type of the output.
Encoding input_encoding(const Node& node, size_t input);
Encoding output_encoding(const Node& node);

inline Term input_term(const Node& node, size_t input) { return {&node.builder, node.input(input)}; }

// An input less its zero point, as int32 or as float.
Term centred(const Node& node, size_t input, ElementType type = ElementType::kI32);

// Clamps int32 values to the range of the output and of an activation, and narrows them.
TensorId saturate(const Node& node, Term values, int32_t activation = model::kNone);
// Likewise, after adding the output's zero point.
TensorId encode(const Node& node, Term centred_values, int32_t activation = model::kNone);

// What a function gives for each value of an 8- or 16-bit type, from the lowest on, clamped to the range of `to`.
Term make_table(GraphBuilder& b, ElementType from, ElementType to, const std::function<int64_t(int64_t)>& function);
// Applies such a table to values that lie in the range of `from`.
Term apply_table(Term table, ElementType from, Term values);

// LiteRT's piecewise linear form of a function on 16 bits, with 512 pieces. `Real` is the type that it is fitted in.
template <typename Real>
std::function<int64_t(int64_t)> piecewise_linear(const std::function<Real(Real)>& function, Real input_scale,
                                                 int64_t input_zero_point, Real output_scale);

}  // namespace litefuse::lowering

#include "litert/lower/packed_weights.h"

#include <algorithm>
#include <array>

#include "graph/infer.h"
#include "litert/model/constants.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kF32 = ElementType::kF32;

// Byte j of a run holds its elements j and j + half, so that neighbours stay neighbours.
Bytes pack_nibbles(std::span<const int8_t> values, size_t half) {
  std::vector<uint8_t> bytes(values.size() / 2);
  for (size_t first = 0; first < bytes.size(); first += half) {
    const int8_t* run = &values[2 * first];
    for (size_t j = 0; j < half; ++j) bytes[first + j] = (run[j] & 15) | (run[half + j] & 15) << 4;
  }
  return Bytes::of(std::move(bytes));
}

// Gives [rows, (blocks), (2), rest]: all rows, or those at `places`. No view stands between the ops, so they fuse.
Term unpack(GraphBuilder& b, const model::Tensor& weights, std::optional<Term> places, bool in_short_runs) {
  constexpr int64_t kShortRun = 32;
  const model::Quantization& quantization = weights.quantization;
  const int64_t rows = weights.shape[0];
  const int64_t width = element_count(weights.shape) / rows;
  const int64_t scales = std::ssize(quantization.scales);
  const bool is_by_column = quantization.block_size == 0 && scales > 1 && quantization.axis != 0;
  int64_t run = in_short_runs && width % kShortRun == 0 ? kShortRun : width;
  if (is_by_column) run = scales;
  if (quantization.block_size > 0) run = quantization.block_size;
  const bool has_nibbles = weights.packed_bits > 0 && run % 2 == 0;
  // Of something that has these extents along the rows, blocks, halves of a block, and the rest.
  const auto shape_of = [&](int64_t along_rows, int64_t blocks, int64_t halves, int64_t rest) {
    Shape shape = {along_rows};
    if (run < width) shape.push_back(blocks);
    if (has_nibbles) shape.push_back(halves);
    shape.push_back(rest);
    return shape;
  };
  const auto pick = [&](Term all) {
    if (!places || all.shape()[0] != rows) return all;
    return all.emit(op::Gather{0}, places->reshape(shape_of(places->shape()[0], 1, 1, 1)));
  };

  const Bytes bytes = weights.constant.value_or(Bytes());
  const int64_t rest = has_nibbles ? run / 2 : run;
  const Term stored = pick(
      {&b, b.graph.add_constant(has_nibbles ? ElementType::kU8 : ElementType::kI8, shape_of(rows, width / run, 1, rest),
                                has_nibbles ? pack_nibbles(bytes.as<int8_t>(), rest) : bytes)});
  Term values =
      stored.with(b.graph.add_op(op::Elementwise{Function::kCast, has_nibbles ? kI32 : kF32}, {stored.id}, b.origin));
  if (has_nibbles)
    values = ((values * integer_constant(b, kI32, {2, 1}, {1 << 28, 1 << 24})) >> 28).to(ElementType::kI8).to(kF32);
  const Shape along = is_by_column  ? shape_of(1, 1, 2, rest)
                      : scales == 1 ? shape_of(1, 1, 1, 1)
                                    : shape_of(rows, scales / rows, 1, 1);
  if (std::ranges::count(quantization.zero_points, 0) != scales)
    values = values - pick(integer_constant(b, kI32, along, quantization.zero_points).to(kF32));
  return values * pick(float_constant(b, along, quantization.scales));
}

}  // namespace

bool stays_packed(const model::Tensor& tensor) {
  constexpr int64_t kMinElements = int64_t{1} << 18;
  const model::Quantization& quantization = tensor.quantization;
  const int64_t rank = std::ssize(tensor.shape);
  if (!tensor.constant || tensor.type != ElementType::kI8 || !is_quantized(tensor) || rank < 2) return false;
  const bool is_outer_axis = quantization.axis == 0 || quantization.axis == rank - 1;
  const bool fits = quantization.block_size > 0 || quantization.scales.size() == 1 ||
                    (is_outer_axis && tensor.shape[quantization.axis] == std::ssize(quantization.scales));
  return fits && element_count(tensor.shape) >= kMinElements;
}

std::optional<size_t> packed_input_of(const model::Op& op) {
  if (op.is_custom || op.inputs.size() < 2) return std::nullopt;
  if (op.name == "FULLY_CONNECTED" || op.name == "BATCH_MATMUL" || op.name == "EMBEDDING_LOOKUP") return 1;
  const bool takes_rows = op.name == "GATHER" && op.options.axis == 0 && op.options.batch_dims == 0;
  return takes_rows ? std::optional<size_t>(0) : std::nullopt;
}

Term unpack_rows(const model::Tensor& weights, Term rows) {
  Shape shape = rows.shape();
  shape.insert(shape.end(), weights.shape.begin() + 1, weights.shape.end());
  return unpack(*rows.builder, weights, rows.reshape({element_count(rows.shape())}), false).reshape(shape);
}

Term multiply_packed(Term x, const model::Tensor& weights, const op::MatMul& product) {
  const Shape result = infer_shape(product, std::array{x.shape(), weights.shape});
  const bool is_one_row = weights.shape.size() == 2 && element_count(result) == result.back();
  const Term matrix = unpack(*x.builder, weights, std::nullopt, is_one_row && product.transpose_b);
  if (!is_one_row) return x.emit(product, matrix.reshape(weights.shape));
  // Each weight is used once, and a sum of elementwise products reads it without a copy.
  Shape shape = {1};
  std::vector<int64_t> depth_axes;
  for (int64_t axis = 0; axis < matrix.rank(); ++axis) {
    const bool is_depth = (axis > 0) == product.transpose_b;
    shape.push_back(is_depth ? matrix.shape()[axis] : 1);
    if (is_depth) depth_axes.push_back(axis + 1);
  }
  return (x.reshape(shape) * matrix).emit(op::Reduce{Reduction::kSum, depth_axes}).reshape(result);
}

}  // namespace litefuse::lowering

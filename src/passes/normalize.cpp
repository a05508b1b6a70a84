#include <algorithm>
#include <cstddef>
#include <utility>
#include <variant>
#include <vector>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

TensorId concatenate_in_batches(Graph& graph, const Op& op, std::vector<TensorId> parts) {
  while (parts.size() > kMaxConcatInputs) {
    std::vector<TensorId> batches;
    for (size_t i = 0; i < parts.size(); i += kMaxConcatInputs) {
      const std::span batch = std::span(parts).subspan(i, std::min(kMaxConcatInputs, parts.size() - i));
      batches.push_back(graph.add_op(op.attributes, {batch.begin(), batch.end()}, op.origin));
    }
    parts = batches;
  }
  return graph.add_op(op.attributes, parts, op.origin);
}

// Drops the leading axes of 1 from a constant matrix, since only one of rank 2 is packed as weights.
std::optional<TensorId> multiply_by_plain_matrix(Graph& graph, const Op& matmul) {
  const Tensor matrix = graph.tensors[matmul.inputs[1]];
  const Shape sides(matrix.shape.end() - 2, matrix.shape.end());
  if (!matrix.constant || matrix.shape.size() == 2 || element_count(sides) != element_count(matrix.shape))
    return std::nullopt;
  const OpWriter writer{&graph, matmul.origin};
  const TensorId result =
      writer.add(matmul.attributes, {matmul.inputs[0], graph.add_constant(matrix.type, sides, *matrix.constant)});
  const Shape shape = graph.shape(matmul.output);
  return graph.shape(result) == shape ? result : writer.reshape(result, shape);
}

TensorId add_zeros_like(Graph& graph, TensorId id) {
  const Tensor like = graph.tensors[id];
  std::vector<std::byte> zeros(element_count(like.shape) * byte_size(like.type));
  return graph.add_constant(like.type, like.shape, Bytes::of(std::move(zeros)));
}

}  // namespace

void normalize(Graph& graph) {
  const auto is_empty = [&](TensorId id) { return element_count(graph.shape(id)) == 0; };
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const op::Reshape same_shape{graph.shape(op.output)};
    if (op.as<op::Concat>() != nullptr) {
      std::vector<TensorId> parts = op.inputs;
      std::erase_if(parts, is_empty);
      return concatenate_in_batches(graph, op, parts);
    }
    if (std::ranges::any_of(op.inputs, is_empty)) {
      // With an empty input the result is constant: pure padding, or a reduction's identity.
      std::vector<TensorId> zeros;
      zeros.reserve(op.inputs.size());
      for (const TensorId id : op.inputs) zeros.push_back(add_zeros_like(graph, id));
      return graph.add_op(same_shape, {fold(graph, op.attributes, zeros)}, op.origin);
    }
    if (op.as<op::MatMul>() != nullptr) return multiply_by_plain_matrix(graph, op);
    if (op.as<op::Resize>() != nullptr && graph.shape(op.inputs[0]) == same_shape.shape) return op.inputs[0];
    const bool moves_a_scalar = same_shape.shape.empty() && op.as<op::Elementwise>() == nullptr;
    if (moves_a_scalar) return graph.add_op(same_shape, op.inputs, op.origin);
    return std::nullopt;
  });
  for (Tensor& tensor : graph.tensors) {
    if (tensor.shape.empty()) tensor.shape = {1};
  }
  for (Op& op : graph.ops) {
    if (auto* reshape = std::get_if<op::Reshape>(&op.attributes)) reshape->shape = graph.shape(op.output);
  }
}

}  // namespace litefuse::passes

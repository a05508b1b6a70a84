#include "litert/lower/packed_weights.h"

#include <algorithm>

#include "graph/sharing.h"
#include "litert/model/constants.h"

namespace litefuse::lowering {
namespace {

constexpr int64_t kWordBits = 32;

int64_t bits_of(const model::Tensor& weights) { return weights.packed_bits > 0 ? weights.packed_bits : 8; }

TensorId add_words(Graph& graph, Shape shape, int64_t bits, const Bytes& codes) {
  shape.back() /= kWordBits / bits;
  // Deferred bytes are aligned when they are computed.
  const bool is_aligned = reinterpret_cast<uintptr_t>(codes.identity()) % sizeof(int32_t) == 0;
  return graph.add_constant(ElementType::kI32, std::move(shape), is_aligned ? codes : litefuse::concatenate({codes}));
}

// Goes past the builder, which would fold an op on constants.
Term dequantize(GraphBuilder& b, const model::Tensor& weights) {
  const model::Quantization& quantization = weights.quantization;
  Shape blocks(weights.shape.size(), 1);
  if (quantization.block_size > 0) {
    blocks = weights.shape;
    blocks.back() /= quantization.block_size;
  } else if (quantization.scales.size() > 1) {
    blocks[quantization.axis] = weights.shape[quantization.axis];
  }
  std::vector<TensorId> inputs = {add_words(b.graph, weights.shape, bits_of(weights), stored_bytes(weights))};
  for (const Bytes& floats : {scales_of(quantization), zero_points_of(quantization)}) {
    if (floats.size() > 0) inputs.push_back(b.graph.add_constant(ElementType::kF32, blocks, floats));
  }
  return {&b, b.graph.add_op(op::Dequantize{bits_of(weights)}, std::move(inputs), b.origin)};
}

}  // namespace

bool stays_packed(const model::Tensor& tensor, WeightSharing sharing) {
  constexpr int64_t kMinElements = int64_t{1} << 18;
  const model::Quantization& quantization = tensor.quantization;
  const Shape& shape = tensor.shape;
  if (!tensor.constant || tensor.type != ElementType::kI8 || !is_quantized(tensor) || shape.size() < 2) return false;
  const bool has_axis = quantization.axis >= 0 && quantization.axis < std::ssize(shape);
  const bool fits = quantization.block_size > 0 || quantization.scales.size() == 1 ||
                    (has_axis && shape[quantization.axis] == std::ssize(quantization.scales));
  return fits && shape.back() * bits_of(tensor) % kWordBits == 0 &&
         (element_count(shape) >= kMinElements || is_large_weights(sharing, shape));
}

Term cast_weights(Term stored) {
  Graph& graph = stored.builder->graph;
  const Tensor tensor = graph.tensors[stored.id];
  if (!tensor.constant || tensor.type != ElementType::kI8 || !is_large_weights(graph.sharing, tensor.shape) ||
      tensor.shape.back() * 8 % kWordBits != 0) {
    return stored.to(ElementType::kF32);
  }
  const TensorId words = add_words(graph, tensor.shape, 8, *tensor.constant);
  return stored.with(graph.add_op(op::Dequantize{8}, {words}, stored.builder->origin));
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
  Shape along(weights.shape.size(), 1);
  along[0] = element_count(rows.shape());
  return dequantize(*rows.builder, weights).emit(op::Gather{0}, rows.reshape(along)).reshape(shape);
}

Term multiply_packed(Term x, const model::Tensor& weights, const op::MatMul& matmul) {
  return x.emit(matmul, dequantize(*x.builder, weights));
}

}  // namespace litefuse::lowering

#include <algorithm>

#include "base/arithmetic.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// One workgroup reduces this many pixels about as fast as it would reduce their cells.
constexpr int64_t kMaxPixelsInOneStep = 400;
constexpr int64_t kCellHeight = 7;
constexpr int64_t kCellWidth = 14;
constexpr int64_t kMaxCellsOnASide = 16;
constexpr int64_t kMinChannels = 32;

std::optional<Reduction> image_reduction(const Graph& graph, const Op& op) {
  const Shape& image = graph.shape(op.inputs[0]);
  if (image.size() != 4 || !is_float(graph.tensors[op.output].type)) return std::nullopt;
  if (const auto* reduce = op.as<op::Reduce>()) {
    // A sequence is an image of one row. It has few cells, so it takes many channels to fill a device.
    const bool is_sequence = image[3] >= kMinChannels && graph.shape(op.output) == Shape{image[0], 1, 1, image[3]};
    if (is_sequence || reduce->axes == Shape{1, 2}) return reduce->reduction;
  }
  const auto* pool = op.as<op::Pool>();
  if (pool == nullptr) return std::nullopt;
  for (size_t i = 0; i < 2; ++i) {
    const WindowAxis& axis = pool->window[i];
    if (axis.size != image[i + 1] || axis.dilation != 1 || axis.pad_before != 0 || axis.pad_after != 0) {
      return std::nullopt;
    }
  }
  return pool->reduction;
}

// Prefers a size that divides the side.
WindowAxis cells_along(int64_t side, int64_t wanted) {
  const int64_t least = std::min(side, std::max(wanted, ceil_div(side, kMaxCellsOnASide)));
  int64_t size = least;
  while (size < 2 * least && side % size != 0) ++size;
  if (side % size != 0) size = least;
  return {.size = size, .stride = size, .pad_after = round_up(side, size) - side};
}

// What each cell's mean must be multiplied by, since the last cells hold fewer pixels.
TensorId add_cell_weights(Graph& graph, const WindowAxis& axis, int64_t side, const Shape& trailing) {
  const int64_t cells = axis.output_extent(side);
  std::vector<float> weights;
  for (int64_t cell = 0; cell < cells; ++cell) {
    const int64_t pixels = std::min(axis.size, side - cell * axis.size);
    weights.push_back(static_cast<float>(pixels * cells) / static_cast<float>(side));
  }
  Shape shape = trailing;
  shape.insert(shape.begin(), cells);
  return graph.add_constant(ElementType::kF32, shape, Bytes::of(weights));
}

}  // namespace

void split_image_reductions(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const std::optional<Reduction> reduction = image_reduction(graph, op);
    if (!reduction) return std::nullopt;
    const Shape image = graph.shape(op.inputs[0]);
    TensorId cells = op.inputs[0];
    if (image[1] * image[2] > kMaxPixelsInOneStep) {
      const std::vector window = {cells_along(image[1], kCellHeight), cells_along(image[2], kCellWidth)};
      cells = graph.add_op(op::Pool{*reduction, window}, {cells}, op.origin);
      for (size_t i = 0; i < 2; ++i) {
        if (*reduction != Reduction::kMean || window[i].pad_after == 0) continue;
        const TensorId weights = add_cell_weights(graph, window[i], image[i + 1], Shape(2 - i, 1));
        cells = graph.add_op(op::Elementwise{Function::kMul}, {cells, weights}, op.origin);
      }
    }
    return graph.add_op(op::Reduce{*reduction, {1, 2}}, {cells}, op.origin);
  });
}

}  // namespace litefuse::passes

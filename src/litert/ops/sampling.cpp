// The ops that read an image between its pixels.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "graph/infer.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kF32 = ElementType::kF32;

op::Resize read_resize(const Node& node, Interpolation interpolation) {
  const Sampling sampling{interpolation, node.options.align_corners != 0, node.options.half_pixel_centers != 0};
  if (interpolation == Interpolation::kBilinear && sampling.align_corners && sampling.half_pixel_centers) {
    reject("align_corners and half_pixel_centers exclude each other");
  }
  op::Resize resize{sampling, node.integers(1, 2)};
  infer_shape(resize, std::array{node.builder.shape(node.input(0, 4))});
  return resize;
}

// The pixels of [batch, height, width, channels] at rows and columns that broadcast to [batch, y, x, 1].
Term pixels_at(Term image, Term rows, Term columns) {
  const Shape shape = image.shape();
  return image.reshape({shape[0], 1, shape[1] * shape[2], shape[3]}).emit(op::Gather{2}, rows * shape[2] + columns);
}

// One of the two neighbours of each output along an axis.
struct Neighbour {
  Term position;
  Term weight;
};

// `locate` gives an output's two positions, and the second one's weight. The weights add up to `one`.
template <typename Weight, typename Locate>
std::array<Neighbour, 2> neighbours(Term image, int64_t axis, int64_t size, Weight one, const Locate& locate) {
  image.builder->budget.check_room(4 * size);
  std::array<std::vector<int64_t>, 2> positions;
  std::vector<Weight> weights;
  for (int64_t output = 0; output < size; ++output) {
    const auto [first, second, weight] = locate(output);
    positions[0].push_back(std::clamp<int64_t>(first, 0, image.shape()[axis] - 1));
    positions[1].push_back(std::clamp<int64_t>(second, 0, image.shape()[axis] - 1));
    weights.push_back(weight);
  }
  Shape along(4, 1);
  along[axis] = size;
  GraphBuilder& b = *image.builder;
  const Term weight =
      image.with(b.graph.add_constant(std::is_integral_v<Weight> ? kI32 : kF32, along, Bytes::of(weights)));
  return {{{integer_constant(b, kI32, along, positions[0]), one - weight},
           {integer_constant(b, kI32, along, positions[1]), weight}}};
}

// LiteRT resizes signed integers with ten fractional bits in each weight.
Term resize_signed(Term image, const op::Resize& resize) {
  constexpr int32_t kOne = 1 << 10;
  const ElementType type = image.type() == ElementType::kI8 ? kI32 : ElementType::kI64;
  Term sums = image;
  for (const int64_t axis : {1, 2}) {
    const int64_t size = resize.output_size[axis - 1];
    const int64_t corners = resize.sampling.align_corners && size > 1 ? 1 : 0;
    const int64_t step = (kOne * (image.shape()[axis] - corners) + (size - corners) / 2) / (size - corners);
    const auto [first, second] = neighbours(image, axis, size, kOne, [&](int64_t output) {
      const int64_t position = output * step + (resize.sampling.half_pixel_centers ? step / 2 - kOne / 2 : 0);
      const int64_t low = std::max<int64_t>(position / kOne, 0);
      return std::tuple(low, (position + kOne - 1) / kOne, static_cast<int32_t>(position - low * kOne));
    });
    const auto share = [&](const Neighbour& neighbour) {
      return sums.emit(op::Gather{axis}, neighbour.position).to(type) * neighbour.weight.to(type);
    };
    const Term lower = share(first);
    sums = lower + share(second);
  }
  return divide_rounding(sums, kOne * kOne).to(image.type());
}

// LiteRT resizes uint8 in float and then rounds, so every float operation here is one of its own, in its order.
Term resize_unsigned(Term image, const op::Resize& resize) {
  const auto along = [&](int64_t axis) {
    const int64_t size = resize.output_size[axis - 1];
    const int64_t corners = resize.sampling.align_corners && size > 1 ? 1 : 0;
    const float step = static_cast<float>(image.shape()[axis] - corners) / static_cast<float>(size - corners);
    const float half = resize.sampling.half_pixel_centers ? 0.5F : 0.0F;
    return neighbours(image, axis, size, 1.0F, [&](int64_t output) {
      const float scaled = (static_cast<float>(output) + half) * step;
      const float position = scaled - half;
      const float low = std::max(std::floor(position), 0.0F);
      return std::tuple(std::llround(low), std::llround(std::ceil(position)), position - low);
    });
  };
  const std::array<Neighbour, 2> rows = along(1);
  std::optional<Term> sum;
  for (const Neighbour& column : along(2)) {
    for (const Neighbour& row : rows) {
      // The cast through int32 keeps these in float32 in the half modes. The minimum prevents contraction to an FMA.
      const Term pixels = pixels_at(image, row.position, column.position).to(kI32).to(kF32);
      const Term share = min(pixels * row.weight * column.weight, 1024);
      sum = sum ? *sum + share : share;
    }
  }
  return (sum.value_or(image) + 0.5).to(image.type());
}

Results resize_bilinear(const Node& node) {
  const op::Resize resize = read_resize(node, Interpolation::kBilinear);
  const Term image = input_term(node, 0);
  if (image.type() == ElementType::kU8) return resize_unsigned(image, resize).id;
  const bool is_signed = image.type() == ElementType::kI8 || image.type() == ElementType::kI16;
  return (is_signed ? resize_signed(image, resize) : image.emit(resize)).id;
}

Results resize_nearest(const Node& node) {
  const op::Resize resize = read_resize(node, Interpolation::kNearest);
  const Term image = input_term(node, 0);
  // Floats hold narrow integers exactly.
  if (is_float(image.type()) || byte_size(image.type()) < 4) return image.to(kF32).emit(resize).to(image.type()).id;
  const auto sources = [&](int64_t height, int64_t width, const Shape& size) {
    const Term positions = counting(node.builder, height * width).to(kF32).reshape({1, height, width, 1});
    return positions.emit(op::Resize{resize.sampling, size}).to(kI32);
  };
  const Term rows = sources(image.shape()[1], 1, {resize.output_size[0], 1});
  return pixels_at(image, rows, sources(1, image.shape()[2], {1, resize.output_size[1]})).id;
}

// Input 1 has an x and a y for each pixel of the result. The image is zero beyond its edges.
Results resampler(const Node& node) {
  const Term image{&node.builder, node.input(0, 4)};
  const Term warp{&node.builder, node.input(1, 4)};
  const Shape shape = image.shape();
  if (warp.shape()[0] != shape[0] || warp.shape()[3] != 2)
    reject("the coordinates have shape {}, which does not fit the image's {}", to_string(warp.shape()),
           to_string(shape));
  const auto along = [&](int64_t axis) {
    const Term wanted = in_full_precision(warp.slice(3, 2 - axis, 1));
    // A NaN lies outside the image.
    const Term position = min(select(wanted > -2, wanted, -2), shape[axis] + 1);
    const Term low = position.apply(Function::kFloor);
    const Term weight = position - low;
    const Term index = low.to(kI32);
    return std::array<Neighbour, 2>{{{index, 1 - weight}, {index + 1, weight}}};
  };
  const auto is_inside = [&](Term position, int64_t axis) { return min(position > -1, position < shape[axis]); };
  const std::array<Neighbour, 2> columns = along(2);
  Term sum = image.scalar(0);
  for (const Neighbour& row : along(1)) {
    for (const Neighbour& column : columns) {
      const Term share = pixels_at(image, row.position, column.position) * (row.weight * column.weight);
      sum = sum + select(min(is_inside(row.position, 1), is_inside(column.position, 2)), share, 0);
    }
  }
  return sum.id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"RESIZE_BILINEAR", resize_bilinear, Trait::kIgnoresScale},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest, Trait::kIgnoresScale},
    {"Resampler", resampler, Trait::kCustom},
});

}  // namespace

std::span<const Rule> sampling_rules() { return kRules; }

}  // namespace litefuse::lowering

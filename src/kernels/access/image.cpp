#include "kernels/access/image.h"

#include <utility>

#include "base/error.h"

namespace litefuse::kernels {
namespace {

Coords slice_coords(Coords at) {
  at.back() = at.back() / kTexelLanes;
  return at;
}

Coords texel_of(const Image& image, const Coords& slice) {
  const Shape texels = in_texels(image.shape);
  Coords texel(image_rank(image.layout.format.storage));
  for (size_t i = 0; i < texel.size(); ++i) {
    for (const size_t axis : image.layout.axes.at(i)) texel[i] = texel[i] * texels[axis] + slice[axis];
  }
  return texel;
}

Value read_element(KernelBuilder& k, const Image& image, const Coords& at) {
  const Coords slice = slice_coords(at);
  const Shape texels = in_texels(image.shape);
  Coords texel = texel_of(image, slice);
  Value inside = Value::boolean(true);
  for (size_t i = 0; i < texel.size(); ++i) {
    const bool hardware_guards = image.zero_outside.at(i);
    // NVIDIA's driver 580 turns the constant of c - x into a texel offset, and then negates x as if it were a float.
    if (texel[i].has_negative_term()) texel[i] = k.disguised(texel[i]);
    if (!hardware_guards) texel[i] = clamp(texel[i], 0, image.layout.format.extent.at(i) - 1);
    const std::vector<size_t>& axes = image.layout.axes.at(i);
    // Only the outermost of the folded axes leaves the image when it leaves the tensor.
    for (size_t j = hardware_guards ? 1 : 0; j < axes.size(); ++j) {
      inside = inside && within(slice[axes[j]], 0, texels[axes[j]]);
    }
  }
  const Values lanes = k.read_image(image.memory, texel);
  const Index lane = at.back() % kTexelLanes;
  Value value = lanes.back();
  for (int64_t i = kTexelLanes - 1; i-- > 0;) value = select(lane < i + 1, lanes[i], value);
  return select(inside, value, 0.0F);
}

}  // namespace

Image declare_image(KernelBuilder& k, const Target& target, ir::Parameter parameter, const Shape& shape,
                    const ImageLayout& layout) {
  parameter.storage = layout.format.storage;
  return {k.global(k.add_parameter(parameter), 0, layout.format.element), shape, layout,
          target.image_support(parameter.storage)->zero_outside};
}

Source read_image(KernelBuilder& k, const Image& image) {
  return {image.shape, [&k, image](const Coords& at) { return read_element(k, image, at); }, true};
}

Sink write_image(KernelBuilder& k, const Image& image, std::function<Value(const Coords&)> owns) {
  return [&k, image, owns = std::move(owns)](const Coords& first, std::span<const Value> lanes) {
    ensure(first.back().is_multiple_of(kTexelLanes) && lanes.size() % kTexelLanes == 0, "a store of part of a texel");
    for (int64_t begin = 0; begin < std::ssize(lanes); begin += kTexelLanes) {
      const Coords at = next_lane(first, begin);
      Values texel;
      for (int64_t i = 0; i < kTexelLanes; ++i) {
        texel.push_back(select(at.back() + i < image.shape.back(), lanes[begin + i], 0.0F));
      }
      k.when(contains(image.shape, at) && owns(at),
             [&] { k.write_image(image.memory, texel_of(image, slice_coords(at)), texel); });
    }
  };
}

}  // namespace litefuse::kernels

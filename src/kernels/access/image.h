#pragma once

#include "kernels/access/source.h"
#include "target/target.h"
#include "tensor/image_layout.h"

namespace litefuse::kernels {

// A tensor in an image. The lanes of its last slice that lie beyond the tensor hold zeros.
struct Image {
  ir::Memory memory;
  Shape shape;
  ImageLayout layout;
  std::array<bool, 3> zero_outside = {};
};

Image declare_image(KernelBuilder& k, const Target& target, ir::Parameter parameter, const Shape& shape,
                    const ImageLayout& layout);

Source read_image(KernelBuilder& k, const Image& image);

// Takes whole texels, and stores those that lie inside the tensor and that `owns` accepts.
Sink write_image(KernelBuilder& k, const Image& image, std::function<Value(const Coords&)> owns);

}  // namespace litefuse::kernels

#include "backends/opencl/image.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"

namespace litefuse::opencl {
namespace {

constexpr std::array<size_t, 3> kOrigin = {};

uint32_t image_type(Storage storage) {
  switch (storage) {
    case Storage::kImageBuffer: return CL_MEM_OBJECT_IMAGE1D_BUFFER;
    case Storage::kTexture3d: return CL_MEM_OBJECT_IMAGE3D;
    case Storage::kTextureArray: return CL_MEM_OBJECT_IMAGE2D_ARRAY;
    default: return CL_MEM_OBJECT_IMAGE2D;
  }
}

// OpenCL wants a 3D image to have two planes at least. One plane is padded with another, of zeros.
int64_t padded_depth(const ImageFormat& format) {
  return format.storage == Storage::kTexture3d ? std::max<int64_t>(format.extent[2], 2) : format.extent[2];
}

}  // namespace

Image::Image(CommandQueue& queue, const ImageFormat& format)
    : queue_(queue),
      format_(format),
      region_{static_cast<size_t>(format.extent[0]), static_cast<size_t>(format.extent[1]),
              static_cast<size_t>(format.extent[2])} {
  cl_context context = queue.context().handle;
  const cl_image_format texel{
      CL_RGBA, static_cast<cl_channel_type>(format.element == ElementType::kF16 ? CL_HALF_FLOAT : CL_FLOAT)};
  cl_image_desc description{
      .image_type = image_type(format.storage), .image_width = region_[0], .image_height = region_[1]};
  (format.storage == Storage::kTextureArray ? description.image_array_size : description.image_depth) =
      padded_depth(format);
  if (format.storage == Storage::kImageBuffer) {
    texels_.reset(
        create("allocate an image", driver().clCreateBuffer, context, CL_MEM_READ_WRITE, format.bytes(), nullptr));
    description.buffer = texels_.get();
  }
  image_.reset(
      create("allocate an image", driver().clCreateImage, context, CL_MEM_READ_WRITE, &texel, &description, nullptr));
  if (padded_depth(format) == format.extent[2]) return;
  const std::vector<std::byte> zeros(format.bytes());
  constexpr std::array<size_t, 3> kSecondPlane = {0, 0, 1};
  check(driver().clEnqueueWriteImage(queue_.handle(), handle(), 1, kSecondPlane.data(), region_.data(), 0, 0,
                                     zeros.data(), 0, nullptr, nullptr),
        "copy to the device");
}

void Image::write(std::span<const std::byte> bytes) {
  ensure(std::cmp_equal(bytes.size(), format_.bytes()), "an image is written whole");
  check(driver().clEnqueueWriteImage(queue_.handle(), handle(), 1, kOrigin.data(), region_.data(), 0, 0, bytes.data(),
                                     0, nullptr, nullptr),
        "copy to the device");
}

void Image::read(std::span<std::byte> bytes) {
  ensure(std::cmp_equal(bytes.size(), format_.bytes()), "an image is read whole");
  check(driver().clEnqueueReadImage(queue_.handle(), handle(), 1, kOrigin.data(), region_.data(), 0, 0, bytes.data(), 0,
                                    nullptr, nullptr),
        "copy from the device");
}

}  // namespace litefuse::opencl

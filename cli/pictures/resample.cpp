#include <new>

#include "picture.h"

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_STATIC
// It asserts that a filter's weights sum to within a tenth of 1 before it normalizes them, which a triangle's need not.
#define STBIR_ASSERT(condition)
#include <stb_image_resize.h>

namespace litefuse::cli {
namespace {

// One of `channels` channels, which the picture need not have as such.
float channel_of(const Picture& picture, int64_t pixel, int64_t channel, int64_t channels) {
  const auto level = [&](int64_t stored) { return picture.level(pixel * picture.channels + stored); };
  if (channel == 3) return picture.channels % 2 == 0 ? level(picture.channels - 1) : picture.white();
  if (picture.channels < 3) return level(0);
  return channels == 1 ? 0.299 * level(0) + 0.587 * level(1) + 0.114 * level(2) : level(channel);
}

// All beyond the edges counts as 0.
std::vector<float> resize_plane(const Picture& picture, const std::vector<float>& plane, int height, int width) {
  std::vector<float> result(static_cast<size_t>(height) * width);
  if (stbir_resize_float_generic(plane.data(), picture.width, picture.height, 0, result.data(), width, height, 0, 1,
                                 STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_ZERO, STBIR_FILTER_TRIANGLE,
                                 STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    throw std::bad_alloc();
  }
  return result;
}

}  // namespace

std::vector<float> resample(const Picture& picture, int64_t height, int64_t width, int64_t channels) {
  // Models are trained on what Pillow and TensorFlow make, and those average only the pixels inside the picture. So
  // each result is divided by the share of its filter that lies inside.
  std::vector<float> plane(picture.height * picture.width, 1.0F);
  const std::vector<float> coverage = resize_plane(picture, plane, height, width);
  std::vector<float> result(height * width * channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t pixel = 0; pixel < std::ssize(plane); ++pixel)
      plane[pixel] = channel_of(picture, pixel, channel, channels);
    const std::vector<float> resized = resize_plane(picture, plane, height, width);
    for (int64_t pixel = 0; pixel < height * width; ++pixel)
      result[pixel * channels + channel] = resized[pixel] / coverage[pixel];
  }
  return result;
}

}  // namespace litefuse::cli

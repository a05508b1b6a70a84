#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// PNG and JPEG files. libpng and libjpeg are opened on first use, so that all else works without them.
namespace litefuse::cli {

// Rows of pixels, from the top. The channels are grey, grey and alpha, RGB, or RGB and alpha.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<uint8_t> values;
  std::string exif;  // From its TIFF header on.

  // Sizes `values`, or throws an InputError if the picture is absurdly large.
  void allocate(int64_t rows, int64_t columns, int64_t channel_count);
};

bool is_picture(std::string_view file);
// Turned upright as its EXIF data says. A damaged file throws an InputError.
Picture decode_picture(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_jpeg(std::string_view file);

// For one channel. With a palette of 256 RGB colours, the values are indices into it.
std::string encode_png(const Picture& picture, std::span<const uint8_t> palette = {});

// The whole picture stretched to this size, from 0 to 255. It is bilinear, and averages when it shrinks.
// One channel is grey, three are RGB, and a fourth is alpha.
std::vector<float> resample(const Picture& picture, int64_t height, int64_t width, int64_t channels);

}  // namespace litefuse::cli

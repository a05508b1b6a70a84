#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// PNG and JPEG files.
namespace litefuse::cli {

// Rows of pixels, from the top. The channels are grey, grey and alpha, RGB, or RGB and alpha.
struct Picture {
  // All black. Throws an InputError if it is absurdly large.
  Picture(int64_t rows, int64_t columns, int64_t channel_count, int bit_depth = 8);

  int white() const { return (1 << bits) - 1; }
  int64_t pixel_bytes() const { return channels * bits / 8; }
  // From 0 to white(). The index counts the channels of all pixels.
  int level(int64_t index) const { return bits == 8 ? bytes[index] : bytes[2 * index] * 256 + bytes[2 * index + 1]; }
  void set_level(int64_t index, int value);

  int64_t height;
  int64_t width;
  int64_t channels;
  int bits;                    // For each channel: 8 or 16.
  std::vector<uint8_t> bytes;  // Big-endian, as in a PNG.
};

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";

inline bool is_picture(std::string_view file) { return file.starts_with(kPngMagic) || file.starts_with(kJpegMagic); }

// The rest is in pictures/. In a build without pictures, each throws an error that says so.

// Turned upright as its EXIF data says. A damaged file throws an InputError.
Picture decode_picture(std::string_view file);

// For one channel. With a palette of 256 RGB colours, the levels have 8 bits and are indices into it.
std::string encode_png(const Picture& picture, std::span<const uint8_t> palette = {});

// The whole picture stretched to this size, from 0 to white(). It is bilinear, and averages when it shrinks.
// One channel is grey, three are RGB, and a fourth is alpha.
std::vector<float> resample(const Picture& picture, int64_t height, int64_t width, int64_t channels);

}  // namespace litefuse::cli

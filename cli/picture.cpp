#include "picture.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace litefuse::cli {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";
constexpr int64_t kMostPixels = int64_t{1} << 28;

// From 1, which is upright, to 8.
size_t orientation(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = exif.starts_with("MM");
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    if (at + bytes > exif.size()) return value;
    for (size_t i = 0; i < bytes; ++i)
      value = value * 256 + static_cast<uint8_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + entry * kEntryBytes;
    if (number(at, 2) == kOrientationTag && number(at + 8, 2) <= 8) return std::max<size_t>(number(at + 8, 2), 1);
  }
  return 1;
}

Picture upright(Picture stored) {
  const size_t turn = orientation(stored.exif);
  if (turn == 1) return stored;
  const bool transposed = turn >= 5;
  const bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Picture result;
  result.allocate(transposed ? stored.width : stored.height, transposed ? stored.height : stored.width,
                  stored.channels);
  auto to = result.values.begin();
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      int64_t row = transposed ? x : y;
      int64_t column = transposed ? y : x;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      to = std::copy_n(&stored.values[(row * stored.width + column) * stored.channels], stored.channels, to);
    }
  }
  return result;
}

float channel_of(const Picture& picture, int64_t pixel, int64_t channel, int64_t channels) {
  const uint8_t* values = &picture.values[pixel * picture.channels];
  if (channel == 3) return picture.channels % 2 == 0 ? values[picture.channels - 1] : 255;
  if (picture.channels < 3) return values[0];
  return channels == 1 ? 0.299F * values[0] + 0.587F * values[1] + 0.114F * values[2] : values[channel];
}

// The source pixels of one new pixel along an axis.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;

  template <typename Value>
  float apply(const Value& value) const {
    float sum = 0;
    for (int64_t i = 0; i < std::ssize(weights); ++i) sum += weights[i] * value(first + i);
    return sum;
  }
};

std::vector<Taps> triangle_filter(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all(to);
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step - 0.5;
    Taps& taps = all[i];
    taps.first = std::max<int64_t>(0, std::ceil(centre - radius));
    for (int64_t at = taps.first; at < from && at < centre + radius; ++at) {
      taps.weights.push_back(1 - std::abs(at - centre) / radius);
    }
    const float total = taps.apply([](int64_t) { return 1.0F; });
    for (float& weight : taps.weights) weight /= total;
  }
  return all;
}

}  // namespace

void Picture::allocate(int64_t rows, int64_t columns, int64_t channel_count) {
  if (rows * columns > kMostPixels) reject("it has {} x {} pixels; the limit is {}", columns, rows, kMostPixels);
  height = rows;
  width = columns;
  channels = channel_count;
  values.resize(height * width * channels);
}

bool is_picture(std::string_view file) { return file.starts_with(kPngMagic) || file.starts_with(kJpegMagic); }

Picture decode_picture(std::string_view file) {
  return upright(file.starts_with(kPngMagic) ? decode_png(file) : decode_jpeg(file));
}

std::vector<float> resample(const Picture& picture, int64_t height, int64_t width, int64_t channels) {
  const std::vector<Taps> across = triangle_filter(picture.width, width);
  std::vector<float> narrow;
  narrow.reserve(picture.height * width * channels);
  for (int64_t y = 0; y < picture.height; ++y) {
    for (const Taps& taps : across) {
      for (int64_t c = 0; c < channels; ++c) {
        narrow.push_back(
            taps.apply([&](int64_t x) { return channel_of(picture, y * picture.width + x, c, channels); }));
      }
    }
  }
  const int64_t row = width * channels;
  std::vector<float> result;
  result.reserve(height * row);
  for (const Taps& taps : triangle_filter(picture.height, height)) {
    for (int64_t i = 0; i < row; ++i) result.push_back(taps.apply([&](int64_t y) { return narrow[y * row + i]; }));
  }
  return result;
}

}  // namespace litefuse::cli

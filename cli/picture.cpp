#include "picture.h"

#include "base/error.h"

namespace litefuse::cli {

Picture::Picture(int64_t rows, int64_t columns, int64_t channel_count, int bit_depth)
    : height(rows), width(columns), channels(channel_count), bits(bit_depth) {
  constexpr int64_t kMaxPixels = int64_t{1} << 28;
  if (rows * columns > kMaxPixels) reject("it has {} x {} pixels; the limit is {}", columns, rows, kMaxPixels);
  bytes.resize(height * width * pixel_bytes());
}

void Picture::set_level(int64_t index, int value) {
  if (bits == 16) bytes[2 * index] = static_cast<uint8_t>(value / 256);
  bytes[bits == 16 ? 2 * index + 1 : index] = static_cast<uint8_t>(value);
}

}  // namespace litefuse::cli

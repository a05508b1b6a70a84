// Picks the codec, and rotates the picture as its EXIF orientation says.
#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "pictures/codecs.h"

namespace litefuse::cli {
namespace {

// From 1, which is upright, to 8.
int orientation(const std::string& exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()), exif.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < sizeof(ExifShort)) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  const ExifLong value =
      entry->format == EXIF_FORMAT_LONG ? exif_get_long(entry->data, order) : exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

Picture upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture result(transposed ? stored.width : stored.height, transposed ? stored.height : stored.width, stored.channels,
                 stored.bits);
  const int64_t pixel_bytes = stored.pixel_bytes();
  auto to = result.bytes.begin();
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      int64_t row = transposed ? x : y;
      int64_t column = transposed ? y : x;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      to = std::copy_n(&stored.bytes[(row * stored.width + column) * pixel_bytes], pixel_bytes, to);
    }
  }
  return result;
}

}  // namespace

Picture decode_picture(std::string_view file) {
  StoredPicture stored = file.starts_with(kPngMagic) ? decode_png(file) : decode_jpeg(file);
  return upright(std::move(stored.picture), orientation(stored.exif));
}

}  // namespace litefuse::cli

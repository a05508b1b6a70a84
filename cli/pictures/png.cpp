#include <png.h>

#include <algorithm>

#include "base/error.h"
#include "pictures/codecs.h"

namespace litefuse::cli {
namespace {

[[noreturn]] void raise(png_structp png, const char* message) {
  static_cast<ErrorTrap*>(png_get_error_ptr(png))->raise(message);
}

void ignore_warning(png_structp /*png*/, const char* /*message*/) {}

void read_bytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) raise(png, "it ends early");
  std::copy_n(rest.begin(), count, to);
  rest.remove_prefix(count);
}

void append_bytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(from), count);
}

struct Decoder {
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }

  ErrorTrap trap{"the PNG is damaged"};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap, raise, ignore_warning);
  png_infop info = png_create_info_struct(png);
};

struct Encoder {
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { png_destroy_write_struct(&png, &info); }

  ErrorTrap trap{"cannot encode the PNG"};
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &trap, raise, ignore_warning);
  png_infop info = png_create_info_struct(png);
};

}  // namespace

StoredPicture decode_png(std::string_view file) {
  Decoder decoder;
  png_structp png = decoder.png;
  png_infop info = decoder.info;
  if (info == nullptr) fail("libpng could not start");
  decoder.trap.run([&] {
    png_set_read_fn(png, &file, read_bytes);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });

  StoredPicture stored{Picture(png_get_image_height(png, info), png_get_image_width(png, info),
                               png_get_channels(png, info), png_get_bit_depth(png, info))};
  Picture& picture = stored.picture;
  std::vector<png_bytep> rows(picture.height);
  for (int64_t y = 0; y < picture.height; ++y) rows[y] = &picture.bytes[y * picture.width * picture.pixel_bytes()];
  decoder.trap.run([&] {
    png_read_image(png, rows.data());
    png_read_end(png, info);
  });
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0) stored.exif.assign(kExifPrefix).append(exif, exif + size);
  return stored;
}

std::string encode_png(const Picture& picture, std::span<const uint8_t> palette) {
  Encoder encoder;
  png_structp png = encoder.png;
  png_infop info = encoder.info;
  if (info == nullptr) fail("libpng could not start");
  std::string file;
  std::vector<png_color> colours;
  for (size_t i = 0; i < palette.size(); i += 3) colours.push_back({palette[i], palette[i + 1], palette[i + 2]});
  encoder.trap.run([&] {
    png_set_write_fn(png, &file, append_bytes, [](png_structp) {});
    png_set_IHDR(png, info, picture.width, picture.height, picture.bits,
                 palette.empty() ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_PALETTE, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!colours.empty()) png_set_PLTE(png, info, colours.data(), static_cast<int>(colours.size()));
    png_write_info(png, info);
    for (int64_t y = 0; y < picture.height; ++y)
      png_write_row(png, &picture.bytes[y * picture.width * picture.pixel_bytes()]);
    png_write_end(png, info);
  });
  return file;
}

}  // namespace litefuse::cli

#include <png.h>

#include <algorithm>

#include "base/library.h"
#include "picture.h"

namespace litefuse::cli {
namespace {

template <typename Function>
Function* find(const char* symbol) {
  static const Library library({"libpng16.so.16", "libpng16.16.dylib", LITEFUSE_PNG_LIBRARY});
  Function* function = nullptr;
  library.bind(function, symbol);
  return function;
}

#define LIBPNG(function) find<decltype(png_##function)>("png_" #function)

// libpng expects this never to return. The exception unwinds through its frames, which own nothing.
[[noreturn]] void raise(png_structp /*png*/, const char* message) { reject("the PNG is damaged: {}", message); }

void read_bytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(LIBPNG(get_io_ptr)(png));
  if (count > rest.size()) raise(png, "it ends early");
  std::copy_n(rest.begin(), count, to);
  rest.remove_prefix(count);
}

struct Decoder {
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { LIBPNG(destroy_read_struct)(&png, &info, nullptr); }

  png_structp png = LIBPNG(create_read_struct)(PNG_LIBPNG_VER_STRING, nullptr, raise, [](png_structp, const char*) {});
  png_infop info = LIBPNG(create_info_struct)(png);
};

}  // namespace

Picture decode_png(std::string_view file) {
  const Decoder decoder;
  const auto [png, info] = std::pair(decoder.png, decoder.info);
  if (info == nullptr) fail("libpng could not start");
  LIBPNG(set_read_fn)(png, &file, read_bytes);
  LIBPNG(read_info)(png, info);
  LIBPNG(set_expand)(png);
  LIBPNG(set_scale_16)(png);
  LIBPNG(set_interlace_handling)(png);
  LIBPNG(read_update_info)(png, info);

  Picture picture;
  picture.allocate(LIBPNG(get_image_height)(png, info), LIBPNG(get_image_width)(png, info),
                   LIBPNG(get_channels)(png, info));
  std::vector<png_bytep> rows(picture.height);
  for (int64_t y = 0; y < picture.height; ++y) rows[y] = &picture.values[y * picture.width * picture.channels];
  LIBPNG(read_image)(png, rows.data());
  LIBPNG(read_end)(png, info);
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (LIBPNG(get_eXIf_1)(png, info, &size, &exif) != 0) picture.exif.assign(exif, exif + size);
  return picture;
}

std::string encode_png(const Picture& picture, std::span<const uint8_t> palette) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = picture.width;
  image.height = picture.height;
  image.format = palette.empty() ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB_COLORMAP;
  image.colormap_entries = palette.size() / 3;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (LIBPNG(image_write_to_memory)(&image, file.data(), &size, 0, picture.values.data(), 0, palette.data()) == 0) {
    fail("libpng could not encode the picture: {}", image.message);
  }
  file.resize(size);
  return file;
}

}  // namespace litefuse::cli

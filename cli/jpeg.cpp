#include <array>
#include <cstdio>  // jpeglib.h needs FILE.
#include <memory>

#include "base/library.h"
#include "picture.h"

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace litefuse::cli {
namespace {

template <typename Function>
Function* find(const char* symbol) {
  constexpr int kAbi = JPEG_LIB_VERSION == 62 ? 62 : JPEG_LIB_VERSION / 10;
  static const Library library(
      {fmt::format("libjpeg.so.{}", kAbi), fmt::format("libjpeg.{}.dylib", kAbi), LITEFUSE_JPEG_LIBRARY});
  Function* function = nullptr;
  library.bind(function, symbol);
  return function;
}

#define LIBJPEG(function) find<decltype(jpeg_##function)>("jpeg_" #function)

// libjpeg expects this never to return. The exception unwinds through its frames, which own nothing.
[[noreturn]] void raise(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  reject("the JPEG is damaged: {}", message.data());
}

// After most warnings libjpeg goes on with grey in place of the pixels that it lacks.
void raise_if_pixels_are_lost(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
    raise(decoder);
}

// Adobe's programs, and all that follow them, store each ink inverted.
void inks_to_rgb(Picture& picture, bool inverted) {
  const size_t pixels = picture.values.size() / 4;
  const auto light = [&](size_t at) { return inverted ? picture.values[at] : 255 - picture.values[at]; };
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (size_t c = 0; c < 3; ++c)
      picture.values[pixel * 3 + c] = (light(pixel * 4 + c) * light(pixel * 4 + 3) + 127) / 255;
  }
  picture.allocate(picture.height, picture.width, 3);
}

}  // namespace

Picture decode_jpeg(std::string_view file) {
  constexpr std::string_view kExifPrefix("Exif\0\0", 6);
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = LIBJPEG(std_error)(&errors);
  errors.error_exit = raise;
  errors.emit_message = raise_if_pixels_are_lost;
  LIBJPEG(CreateDecompress)(&decoder, JPEG_LIB_VERSION, sizeof decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&decoder,
                                                                                  LIBJPEG(destroy_decompress));
  LIBJPEG(mem_src)(&decoder, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  LIBJPEG(save_markers)(&decoder, JPEG_APP0 + 1, UINT16_MAX);
  LIBJPEG(read_header)(&decoder, TRUE);

  Picture picture;
  for (const auto* marker = decoder.marker_list; marker != nullptr && picture.exif.empty(); marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) picture.exif = data.substr(kExifPrefix.size());
  }
  if (decoder.out_color_space == JCS_UNKNOWN) reject("the JPEG's colour space is unknown");
  picture.allocate(decoder.image_height, decoder.image_width, decoder.num_components);
  LIBJPEG(start_decompress)(&decoder);
  const auto read_rows = LIBJPEG(read_scanlines);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = &picture.values[decoder.output_scanline * picture.width * picture.channels];
    read_rows(&decoder, &row, 1);
  }
  if (picture.channels == 4) inks_to_rgb(picture, decoder.saw_Adobe_marker != 0);
  return picture;
}

}  // namespace litefuse::cli

#include <array>
#include <cstdio>  // jpeglib.h needs FILE.
#include <memory>
#include <utility>

#include "base/error.h"
#include "pictures/codecs.h"

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace litefuse::cli {
namespace {

[[noreturn]] void raise(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  static_cast<ErrorTrap*>(decoder->client_data)->raise(message.data());
}

// After most warnings libjpeg goes on with grey in place of the pixels that it lacks.
void raise_if_pixels_are_lost(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
    raise(decoder);
}

// Adobe's programs, and all that follow them, store each ink inverted.
Picture inks_to_rgb(const Picture& inks, bool inverted) {
  Picture picture(inks.height, inks.width, 3);
  const auto light = [&](int64_t index) { return inverted ? inks.level(index) : 255 - inks.level(index); };
  for (int64_t pixel = 0; pixel < inks.height * inks.width; ++pixel) {
    for (int64_t c = 0; c < 3; ++c)
      picture.set_level(pixel * 3 + c, (light(pixel * 4 + c) * light(pixel * 4 + 3) + 127) / 255);
  }
  return picture;
}

}  // namespace

StoredPicture decode_jpeg(std::string_view file) {
  ErrorTrap trap("the JPEG is damaged");
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = raise;
  errors.emit_message = raise_if_pixels_are_lost;
  decoder.client_data = &trap;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&decoder, jpeg_destroy_decompress);
  trap.run([&] {
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&decoder, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&decoder, TRUE);
  });

  std::string exif;
  for (const auto* marker = decoder.marker_list; marker != nullptr && exif.empty(); marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) exif = data;
  }
  if (decoder.out_color_space == JCS_UNKNOWN) reject("the JPEG's colour space is unknown");
  Picture picture(decoder.image_height, decoder.image_width, decoder.num_components);
  trap.run([&] {
    jpeg_start_decompress(&decoder);
    while (decoder.output_scanline < decoder.output_height) {
      JSAMPROW row = &picture.bytes[decoder.output_scanline * picture.width * picture.channels];
      jpeg_read_scanlines(&decoder, &row, 1);
    }
  });
  if (picture.channels == 4) picture = inks_to_rgb(picture, decoder.saw_Adobe_marker != 0);
  return {std::move(picture), std::move(exif)};
}

}  // namespace litefuse::cli

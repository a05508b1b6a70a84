#pragma once

#include <vector>

#include "litert/lower/rule.h"

// What the rules for convolutions and pools share.
namespace litefuse::lowering {

// Sets the margins of a window over the spatial axes of `image`.
void pad_window(int32_t padding, const Shape& image, std::vector<WindowAxis>& window);

// The window of a filter of `height` by `width` on `image`, padded as the options say.
std::vector<WindowAxis> make_window(const model::Options& options, const Shape& image, int64_t height, int64_t width);

// The options of MediaPipe's ops are 32-bit words: padding, stride w and stride h, and for pools also filter w,
// filter h and activation.
model::Options mediapipe_options(const Node& node, size_t word_count);

}  // namespace litefuse::lowering

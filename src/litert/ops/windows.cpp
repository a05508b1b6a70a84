#include "litert/ops/windows.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "base/error.h"

namespace litefuse::lowering {

void pad_window(int32_t padding, const Shape& image, std::vector<WindowAxis>& window) {
  if (padding != model::kSame && padding != model::kValid) reject("padding {} is unknown", padding);
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    if (axis.stride < 1) reject("the stride is {} but must be positive", axis.stride);
    if (padding == model::kValid) continue;
    const int64_t extent = image[i + 1];
    const int64_t total =
        std::max<int64_t>((ceil_div(extent, axis.stride) - 1) * axis.stride + axis.span() - extent, 0);
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
  }
}

std::vector<WindowAxis> make_window(const model::Options& options, const Shape& image, int64_t height, int64_t width) {
  std::vector<WindowAxis> window = {{height, options.stride_h, options.dilation_h},
                                    {width, options.stride_w, options.dilation_w}};
  pad_window(options.padding, image, window);
  return window;
}

model::Options mediapipe_options(const Node& node, size_t word_count) {
  std::array<int32_t, 6> words{};
  const std::vector<uint8_t>& bytes = node.options.custom;
  const size_t needed = word_count * sizeof(int32_t);
  if (bytes.size() < needed) reject("its options have {} bytes but need {}", bytes.size(), needed);
  std::memcpy(words.data(), bytes.data(), needed);
  if (words[0] != 1 && words[0] != 2) reject("padding {} is unknown", words[0]);
  if (words[1] < 1 || words[2] < 1) reject("the strides are {} and {} but must be positive", words[2], words[1]);
  model::Options options{
      .padding = words[0] == 1 ? model::kSame : model::kValid, .stride_w = words[1], .stride_h = words[2]};
  options.filter_w = words[3];
  options.filter_h = words[4];
  options.activation = words[5];
  return options;
}

}  // namespace litefuse::lowering

// Convolutions, pooling and matmuls.
#include <cmath>
#include <limits>
#include <optional>

#include "reference/kernels.h"

namespace litefuse::reference {
namespace {

double dot(const float* a, const float* b, int64_t count) {
  // Independent sums keep the processor busy.
  double sum0 = 0;
  double sum1 = 0;
  double sum2 = 0;
  double sum3 = 0;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sum0 += double{a[i]} * b[i];
    sum1 += double{a[i + 1]} * b[i + 1];
    sum2 += double{a[i + 2]} * b[i + 2];
    sum3 += double{a[i + 3]} * b[i + 3];
  }
  for (; i < count; ++i) sum0 += double{a[i]} * b[i];
  return sum0 + sum1 + sum2 + sum3;
}

// A position in a window and the input pixel under it, both as row-major indices.
struct Tap {
  int64_t position;
  int64_t pixel;
};

// The input coordinate, if any, that meets `tap` at an output coordinate.
using SourceRule = std::optional<int64_t> (*)(const WindowAxis& axis, int64_t output, int64_t tap);

std::optional<int64_t> sliding_source(const WindowAxis& axis, int64_t output, int64_t tap) {
  return output * axis.stride + tap * axis.dilation - axis.pad_before;
}

std::optional<int64_t> transposed_source(const WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t scaled = output + axis.pad_before - tap * axis.dilation;
  if (scaled % axis.stride != 0) return std::nullopt;
  return scaled / axis.stride;
}

// The taps of one output pixel that fall inside the input.
std::vector<Tap> taps_of(int64_t pixel, const std::vector<WindowAxis>& window, SourceRule source, const Call& call) {
  const Strides strides = dense_strides({call.output.begin(), call.output.end() - 1});
  std::vector<Tap> taps = {{0, pixel / strides[0]}};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t output = pixel / strides[axis + 1] % call.output[axis + 1];
    const int64_t extent = call.shapes[0][axis + 1];
    std::vector<Tap> extended;
    for (const Tap& outer : taps) {
      for (int64_t tap = 0; tap < window[axis].size; ++tap) {
        const std::optional<int64_t> at = source(window[axis], output, tap);
        if (!at || *at < 0 || *at >= extent) continue;
        extended.push_back({outer.position * window[axis].size + tap, outer.pixel * extent + *at});
      }
    }
    taps = std::move(extended);
  }
  return taps;
}

Bytes convolve(const std::vector<WindowAxis>& window, int64_t groups, SourceRule source, const Call& call) {
  const float* image = call.floats(0);
  const float* filter = call.floats(1);
  const int64_t in_channels = call.shapes[0].back();
  const int64_t out_channels = call.output.back();
  const int64_t group_channels = in_channels / groups;
  const int64_t filter_stride = dense_strides(call.shapes[1])[0];
  std::vector<float> result(element_count(call.output));
  for_each_index(std::ssize(result) / out_channels, out_channels * filter_stride, [&](int64_t pixel) {
    const std::vector<Tap> taps = taps_of(pixel, window, source, call);
    for (int64_t channel = 0; channel < out_channels; ++channel) {
      const float* group = image + channel / (out_channels / groups) * group_channels;
      const float* weights = filter + channel * filter_stride;
      double sum = 0;
      for (const Tap& tap : taps)
        sum += dot(group + tap.pixel * in_channels, weights + tap.position * group_channels, group_channels);
      result[pixel * out_channels + channel] = static_cast<float>(sum);
    }
  });
  return Bytes::of(std::move(result));
}

}  // namespace

Bytes compute(const op::Conv& op, const Call& call) { return convolve(op.window, op.groups, sliding_source, call); }

Bytes compute(const op::TransposedConv& op, const Call& call) {
  return convolve(op.window, 1, transposed_source, call);
}

Bytes compute(const op::Pool& op, const Call& call) {
  const float* image = call.floats(0);
  const int64_t channels = call.output.back();
  std::vector<float> result(element_count(call.output));
  for_each_index(std::ssize(result) / channels, channels, [&](int64_t pixel) {
    const std::vector<Tap> taps = taps_of(pixel, op.window, sliding_source, call);
    for (int64_t channel = 0; channel < channels; ++channel) {
      Accumulator total(op.reduction);
      for (const Tap& tap : taps) total.add(image[tap.pixel * channels + channel]);
      result[pixel * channels + channel] = total.result();
    }
  });
  return Bytes::of(std::move(result));
}

Bytes compute(const op::PoolIndex& op, const Call& call) {
  const float* image = call.floats(0);
  const int64_t channels = call.output.back();
  std::vector<int32_t> result(element_count(call.output));
  for_each_index(std::ssize(result) / channels, channels, [&](int64_t pixel) {
    const std::vector<Tap> taps = taps_of(pixel, op.window, sliding_source, call);
    for (int64_t channel = 0; channel < channels; ++channel) {
      float best = -std::numeric_limits<float>::infinity();
      for (const Tap& tap : taps) {
        if (!(image[tap.pixel * channels + channel] > best)) continue;
        best = image[tap.pixel * channels + channel];
        result[pixel * channels + channel] = static_cast<int32_t>(tap.position);
      }
    }
  });
  return op.type == ElementType::kI32 ? Bytes::of(result) : Bytes::of(std::vector<float>(result.begin(), result.end()));
}

Bytes compute(const op::Unpool& op, const Call& call) {
  const auto index_at = [&](int64_t offset) -> double {
    if (call.types[1] == ElementType::kI32) return call.values[1].as<int32_t>()[offset];
    return std::trunc(call.floats(1)[offset]);
  };
  const int64_t channels = call.output.back();
  std::vector<float> result(element_count(call.output));
  for_each_index(std::ssize(result) / channels, channels, [&](int64_t pixel) {
    std::vector<Tap> taps = taps_of(pixel, op.window, transposed_source, call);
    std::ranges::sort(taps, {}, &Tap::pixel);
    for (const Tap& tap : taps) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t offset = tap.pixel * channels + channel;
        if (index_at(offset) == static_cast<double>(tap.position))
          result[pixel * channels + channel] = call.floats(0)[offset];
      }
    }
  });
  return Bytes::of(std::move(result));
}

Bytes compute(const op::MatMul& op, const Call& call) {
  const auto leading = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - 2); };
  const Shape batch = leading(call.output);
  const int64_t rows = call.output[batch.size()];
  const int64_t columns = call.output.back();
  const int64_t k_extent = call.shapes[0].back();
  std::vector<float> result(element_count(call.output));
  float* output = result.data();

  const auto multiply = [&](int64_t a_index, int64_t b_index) {
    const float* a = call.floats(0) + a_index * rows * k_extent;
    const float* b = call.floats(1) + b_index * columns * k_extent;
    for_each_index(columns, rows * k_extent, [&](int64_t column) {
      std::vector<float> b_column(k_extent);
      for (int64_t k = 0; k < k_extent; ++k)
        b_column[k] = b[op.transpose_b ? column * k_extent + k : k * columns + column];
      for (int64_t row = 0; row < rows; ++row) {
        output[row * columns + column] = static_cast<float>(dot(a + row * k_extent, b_column.data(), k_extent));
      }
    });
    output += rows * columns;
  };
  walk(batch, broadcast_strides(leading(call.shapes[0]), batch.size()),
       broadcast_strides(leading(call.shapes[1]), batch.size()), multiply);
  return Bytes::of(std::move(result));
}

}  // namespace litefuse::reference

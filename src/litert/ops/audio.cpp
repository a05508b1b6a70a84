// TensorFlow's audio front end: the custom ops AudioSpectrogram and Mfcc.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/model/custom_options.h"
#include "litert/ops/fourier.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

using enum Function;

// [samples, channels] becomes [channels, frames, frequencies], under a periodic Hann window.
Results spectrogram(const Node& node) {
  GraphBuilder& b = node.builder;
  const CustomOptions options(node.options.custom);
  const int64_t size = options.integer("window_size");
  const int64_t stride = options.integer("stride");
  if (size < 2 || size > kMaxFourierLength)
    reject("the window size is {} but must be from 2 to {}", size, kMaxFourierLength);
  if (stride < 1) reject("the stride is {} but must be positive", stride);
  const Shape input = b.shape(node.input(0, 2));
  const int64_t frames = input[0] < size ? 0 : (input[0] - size) / stride + 1;
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const Shape result = {input[1], frames, length / 2 + 1};
  const Term signal = in_full_precision(input_term(node, 0)).swap_last_axes();
  if (element_count(result) == 0) return signal.scalar(0).emit(op::Broadcast{result}).id;
  check_stored_shape({input[1], frames, length});

  std::vector<float> hann(size);
  for (int64_t i = 0; i < size; ++i)
    hann[i] = static_cast<float>(
        0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size)));
  const Term starts = counting(b, frames, 1) * stride;
  const Term framed = signal.reshape({input[1], 1, input[0]})
                          .emit(op::Gather{2}, (starts + counting(b, size)).reshape({1, frames, size}));
  const Term rows = (framed * float_constant(b, {size}, hann)).reshape({input[1] * frames, size});
  const Term power = power_spectrum(rows.pad(1, 0, length - size)).reshape(result);
  return (options.number("magnitude_squared", 0) != 0 ? power : power.apply(kSqrt)).id;
}

// Multiplies rows by the transpose of a constant. The gain takes the constant out of fp16's range, which makes the
// fp16 modes keep the matmul in float32.
Term multiply_in_fp32(Term rows, int64_t outputs, const std::vector<double>& matrix) {
  constexpr double kGain = 0x1p32;
  std::vector<float> scaled(matrix.size());
  std::ranges::transform(matrix, scaled.begin(), [](double value) { return static_cast<float>(value * kGain); });
  const Term weights = float_constant(*rows.builder, {outputs, rows.shape().back()}, std::move(scaled));
  return rows.emit(op::MatMul{.transpose_b = true}, weights) * (1 / kGain);
}

struct MelScale {
  int64_t bands = 0;
  double lower_hz = 0;
  double upper_hz = 0;
  double hz_per_bin = 0;
};

// [bands, bins]: triangles that are evenly spaced in mels, each reaching to its neighbours' centres.
std::vector<double> mel_filters(const MelScale& scale, int64_t bins) {
  const auto mel = [](double hz) { return 1127 * std::log1p(hz / 700); };
  const double spacing = (mel(scale.upper_hz) - mel(scale.lower_hz)) / static_cast<double>(scale.bands + 1);
  std::vector<double> filters(scale.bands * bins);
  // TensorFlow's limits, which always leave out the constant term.
  const double first = std::floor(1.5 + scale.lower_hz / scale.hz_per_bin);
  const double last = std::floor(scale.upper_hz / scale.hz_per_bin);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const auto at = static_cast<double>(bin);
    if (at < first || at > last) continue;
    const double position = (mel(at * scale.hz_per_bin) - mel(scale.lower_hz)) / spacing;
    for (int64_t band = 0; band < scale.bands; ++band)
      filters[band * bins + bin] = std::max(1 - std::abs(position - static_cast<double>(band + 1)), 0.0);
  }
  return filters;
}

// [coefficients, length]: the DCT-II.
std::vector<double> cosine_basis(int64_t coefficients, int64_t length) {
  const auto size = static_cast<double>(length);
  std::vector<double> basis;
  for (int64_t i = 0; i < coefficients; ++i) {
    for (int64_t j = 0; j < length; ++j)
      basis.push_back(std::sqrt(2 / size) *
                      std::cos(std::numbers::pi * static_cast<double>(i * (2 * j + 1)) / (2 * size)));
  }
  return basis;
}

// The inputs are a spectrogram of squared magnitudes, and its sample rate.
Results mfcc(const Node& node) {
  constexpr double kMinEnergy = 1e-12;
  const CustomOptions options(node.options.custom);
  Shape shape = node.builder.shape(node.input(0, 3));
  const int64_t bins = shape[2];
  const int64_t rate = node.integer(1);
  const int64_t coefficients = options.integer("dct_coefficient_count");
  if (bins < 2 || rate < 1) reject("it has {} frequencies at a sample rate of {}", bins, rate);
  const MelScale scale{options.integer("filterbank_channel_count"),
                       static_cast<double>(options.integer("lower_frequency_limit", 0)),
                       static_cast<double>(options.integer("upper_frequency_limit")),
                       static_cast<double>(rate) / static_cast<double>(2 * (bins - 1))};
  if (coefficients < 1 || coefficients > scale.bands)
    reject("it has {} coefficients for {} bands", coefficients, scale.bands);
  if (scale.lower_hz < 0 || scale.upper_hz <= scale.lower_hz)
    reject("its frequencies run from {} to {}", scale.lower_hz, scale.upper_hz);
  node.builder.budget.check_room(scale.bands * std::max(bins, coefficients));

  const Term power = in_full_precision(input_term(node, 0)).reshape({shape[0] * shape[1], bins});
  shape[2] = coefficients;
  // With bands beyond the last frequency, LiteRT gives zeros.
  if (scale.upper_hz / scale.hz_per_bin >= static_cast<double>(bins))
    return power.scalar(0).emit(op::Broadcast{shape}).id;
  const Term energies = multiply_in_fp32(power.apply(kSqrt), scale.bands, mel_filters(scale, bins));
  const Term logarithms = max(energies, kMinEnergy).apply(kLog);
  return multiply_in_fp32(logarithms, coefficients, cosine_basis(coefficients, scale.bands)).reshape(shape).id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"AudioSpectrogram", spectrogram, Trait::kCustom},
    {"Mfcc", mfcc, Trait::kCustom},
});

}  // namespace

std::span<const Rule> audio_rules() { return kRules; }

}  // namespace litefuse::lowering

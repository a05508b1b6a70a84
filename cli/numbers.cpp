#include "numbers.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/half.h"

namespace litefuse::cli {
namespace {

struct Half {
  explicit Half(double value = 0) : bits(float_to_half(static_cast<float>(value))) {}
  explicit operator double() const { return half_to_float(bits); }

  uint16_t bits;
};

struct Codec {
  std::string_view type;
  size_t bytes;
  double (*load)(const std::byte*);
  void (*store)(double, std::byte*);
};

template <typename T>
constexpr Codec codec(std::string_view type) {
  const auto load = [](const std::byte* from) {
    std::array<std::byte, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), from, sizeof(T));
    return static_cast<double>(std::bit_cast<T>(bytes));
  };
  const auto store = [](double value, std::byte* to) {
    const auto element = static_cast<T>(value);
    std::memcpy(to, &element, sizeof(T));
  };
  return {type, sizeof(T), load, store};
}

const Codec& codec_of(std::string_view type) {
  static constexpr std::array kCodecs = {
      codec<Half>("float16"),    codec<float>("float32"),   codec<double>("float64"),  codec<int8_t>("int8"),
      codec<int16_t>("int16"),   codec<int32_t>("int32"),   codec<int64_t>("int64"),   codec<uint8_t>("uint8"),
      codec<uint16_t>("uint16"), codec<uint32_t>("uint32"), codec<uint64_t>("uint64"), codec<uint8_t>("bool")};
  for (const Codec& known : kCodecs) {
    if (known.type == type) return known;
  }
  reject("{} cannot be taken as real numbers", type);
}

}  // namespace

std::vector<double> to_doubles(std::string_view type, std::span<const std::byte> bytes) {
  const Codec& codec = codec_of(type);
  std::vector<double> values(bytes.size() / codec.bytes);
  for (size_t i = 0; i < values.size(); ++i) values[i] = codec.load(&bytes[i * codec.bytes]);
  return values;
}

std::vector<std::byte> from_doubles(ElementType type, const std::vector<double>& values) {
  const Codec& codec = codec_of(name(type));
  const Bounds bounds = bounds_of(type);
  std::vector<std::byte> bytes(values.size() * codec.bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    const bool fits = values[i] >= bounds.lowest && values[i] <= bounds.highest;
    if (!fits && (!is_float(type) || std::isfinite(values[i]))) reject("{} does not fit in {}", values[i], name(type));
    codec.store(values[i], &bytes[i * codec.bytes]);
  }
  return bytes;
}

Bounds bounds_of(ElementType type) {
  switch (type) {
    case ElementType::kF32: return {std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
    case ElementType::kF16: return {-kMaxFp16, kMaxFp16};
    case ElementType::kI64: return {1 - 0x1p53, 0x1p53 - 1};
    case ElementType::kU8: return {0, UINT8_MAX};
    case ElementType::kBool: return {0, 1};
    default: {
      const double half_range = std::ldexp(1, 8 * byte_size(type) - 1);
      return {-half_range, half_range - 1};
    }
  }
}

}  // namespace litefuse::cli

#include "tuning/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/half.h"
#include "base/hash.h"

namespace litefuse {
namespace {

size_t count_of(const Sample& sample) { return sample.bytes.size() / byte_size(sample.type); }

template <typename T>
T load(const Sample& sample, size_t index) {
  T value{};
  std::memcpy(&value, &sample.bytes[index * sizeof(T)], sizeof(T));
  return value;
}

template <typename T>
void store(Sample& sample, size_t index, T value) {
  std::memcpy(&sample.bytes[index * sizeof(T)], &value, sizeof(T));
}

double number_at(const Sample& sample, size_t index) {
  switch (sample.type) {
    case ElementType::kF32: return load<float>(sample, index);
    case ElementType::kF16: return half_to_float(load<uint16_t>(sample, index));
    case ElementType::kI64: return static_cast<double>(load<int64_t>(sample, index));
    case ElementType::kI32: return load<int32_t>(sample, index);
    case ElementType::kI16: return load<int16_t>(sample, index);
    case ElementType::kI8: return load<int8_t>(sample, index);
    default: return load<uint8_t>(sample, index);
  }
}

}  // namespace

Sample random_sample(ElementType type, const Shape& shape, uint64_t seed) {
  Sample sample{type, std::vector<std::byte>(element_count(shape) * byte_size(type))};
  for (size_t i = 0; i < count_of(sample); ++i) {
    seed = hash_combine(seed, i);
    const float unit = static_cast<float>(seed >> 40U) * 0x1p-24F;
    switch (sample.type) {
      case ElementType::kF32: store(sample, i, unit); break;
      case ElementType::kF16: store(sample, i, float_to_half(unit)); break;
      case ElementType::kI8:
      case ElementType::kU8: store(sample, i, static_cast<uint8_t>(seed >> 56U)); break;
      default: break;
    }
  }
  return sample;
}

double relative_error(const Sample& actual, const Sample& expected) {
  constexpr double kMinSquare = 1e-6;  // An output of all zeros has no relative error.
  double distance = 0;
  double size = 0;
  for (size_t i = 0; i < count_of(expected); ++i) {
    const double ours = number_at(actual, i);
    const double theirs = number_at(expected, i);
    if (std::isfinite(ours) && std::isfinite(theirs)) {
      distance += (ours - theirs) * (ours - theirs);
      size += theirs * theirs;
    } else if (ours != theirs && !(std::isnan(ours) && std::isnan(theirs))) {
      return std::numeric_limits<double>::infinity();
    }
  }
  return distance == 0 ? 0 : std::sqrt(distance / std::max(size, kMinSquare * static_cast<double>(count_of(expected))));
}

}  // namespace litefuse

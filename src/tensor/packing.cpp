#include "tensor/packing.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"

namespace litefuse {
namespace {

constexpr int64_t kLongestTable = 4096;
constexpr int64_t kShortestRun = 2;  // A longer table is still quicker than a step for each element.

// Steps through the places of some digits, and keeps the coordinates that they name.
class Odometer {
 public:
  Odometer(std::span<const PackedAxis> digits, std::vector<int64_t> origin)
      : digits_(digits), places_(digits.size()), coords_(std::move(origin)) {}

  const std::vector<int64_t>& coords() const { return coords_; }

  bool advance() {
    for (size_t i = digits_.size(); i-- > 0;) {
      const PackedAxis& digit = digits_[i];
      coords_[digit.axis] += digit.step;
      if (++places_[i] < digit.extent) return true;
      coords_[digit.axis] -= digit.step * digit.extent;
      places_[i] = 0;
    }
    return false;
  }

 private:
  std::span<const PackedAxis> digits_;
  std::vector<int64_t> places_;
  std::vector<int64_t> coords_;
};

int64_t dot(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  int64_t sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

bool covers(const Shape& shape, const std::vector<int64_t>& first, const std::vector<int64_t>& reach) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (first[axis] < 0 || first[axis] + reach[axis] >= shape[axis]) return false;
  }
  return true;
}

template <typename T>
std::byte* write_elements(std::span<const T> values, ElementType type, std::byte* out) {
  if (type != ElementType::kF16) {
    std::memcpy(out, values.data(), values.size_bytes());
  } else {
    std::ranges::transform(values, reinterpret_cast<uint16_t*>(out),
                           [](T bits) { return float_to_half(std::bit_cast<float>(static_cast<uint32_t>(bits))); });
  }
  return out + static_cast<int64_t>(values.size()) * byte_size(type);
}

template <typename T>
void pack_elements(std::span<const T> tensor, const Shape& shape, const Packing& packing, ElementType type,
                   std::byte* out) {
  if (packing.element_count() == 0) return;
  // The inner digits become a table of offsets, which serves every run that lies wholly inside the tensor.
  const std::span<const PackedAxis> digits = packing.digits;
  const std::vector<int64_t> zeros(shape.size());
  std::vector<int64_t> reach = zeros;
  size_t outer = digits.size();
  for (int64_t length = 1; outer > 0; --outer) {
    const PackedAxis& digit = digits[outer - 1];
    if (length >= kShortestRun && length * digit.extent > kLongestTable) break;
    length *= digit.extent;
    reach[digit.axis] += digit.step * (digit.extent - 1);
  }
  const std::vector<int64_t> strides = dense_strides(shape);
  std::vector<int64_t> table;
  Odometer inner(digits.subspan(outer), zeros);
  do table.push_back(dot(inner.coords(), strides));
  while (inner.advance());

  std::vector<T> run(table.size());
  Odometer runs(digits.first(outer), packing.origin);
  do {
    const int64_t first = dot(runs.coords(), strides);
    if (covers(shape, runs.coords(), reach)) {
      for (size_t i = 0; i < run.size(); ++i) run[i] = tensor[first + table[i]];
    } else {
      Odometer place(digits.subspan(outer), runs.coords());
      for (size_t i = 0; i < run.size(); ++i, place.advance()) {
        run[i] = covers(shape, place.coords(), zeros) ? tensor[first + table[i]] : T{};
      }
    }
    out = write_elements<T>(run, type, out);
  } while (runs.advance());
}

}  // namespace

int64_t Packing::element_count() const {
  int64_t count = 1;
  for (const PackedAxis& digit : digits) count *= digit.extent;
  return count;
}

void pack(const Bytes& tensor, const Shape& shape, const Packing& packing, ElementType type, std::byte* out) {
  switch (is_float(type) ? sizeof(float) : byte_size(type)) {
    case 1: return pack_elements(tensor.as<uint8_t>(), shape, packing, type, out);
    case 2: return pack_elements(tensor.as<uint16_t>(), shape, packing, type, out);
    case 4: return pack_elements(tensor.as<uint32_t>(), shape, packing, type, out);
    default: return pack_elements(tensor.as<uint64_t>(), shape, packing, type, out);
  }
}

}  // namespace litefuse

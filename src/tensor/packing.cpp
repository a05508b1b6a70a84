#include "tensor/packing.h"

#include <algorithm>
#include <cstring>

#include "base/block.h"
#include "base/half.h"
#include "base/parallel.h"
#include "tensor/fp16.h"

namespace litefuse {
namespace {

constexpr int64_t kMaxTableLength = 4096;
constexpr int64_t kMinRunLength = 2;  // Even a table above the limit is quicker than iterating element by element.

// Iterates over some packed axes in row-major order, and tracks the tensor's coordinates.
class Odometer {
 public:
  Odometer(std::span<const PackedAxis> axes, std::vector<int64_t> origin)
      : axes_(axes), indices_(axes.size()), coords_(std::move(origin)) {}

  const std::vector<int64_t>& coords() const { return coords_; }

  bool advance() {
    for (size_t i = axes_.size(); i-- > 0;) {
      const PackedAxis& packed = axes_[i];
      coords_[packed.axis] += packed.step;
      if (++indices_[i] < packed.extent) return true;
      coords_[packed.axis] -= packed.step * packed.extent;
      indices_[i] = 0;
    }
    return false;
  }

 private:
  std::span<const PackedAxis> axes_;
  std::vector<int64_t> indices_;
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
  // The inner axes become a table of offsets, which serves every run that lies wholly inside the tensor.
  const std::span<const PackedAxis> axes = packing.digits;
  const std::vector<int64_t> zeros(shape.size());
  std::vector<int64_t> reach = zeros;
  size_t outer = axes.size();
  for (int64_t length = 1; outer > 0; --outer) {
    const PackedAxis& packed = axes[outer - 1];
    if (length >= kMinRunLength && length * packed.extent > kMaxTableLength) break;
    length *= packed.extent;
    reach[packed.axis] += packed.step * (packed.extent - 1);
  }
  const std::vector<int64_t> strides = dense_strides(shape);
  std::vector<int64_t> table;
  Odometer inner(axes.subspan(outer), zeros);
  do table.push_back(dot(inner.coords(), strides));
  while (inner.advance());

  std::vector<T> run(table.size());
  Odometer runs(axes.first(outer), packing.origin);
  do {
    const int64_t first = dot(runs.coords(), strides);
    if (covers(shape, runs.coords(), reach)) {
      for (size_t i = 0; i < run.size(); ++i) run[i] = tensor[first + table[i]];
    } else {
      Odometer element(axes.subspan(outer), runs.coords());
      for (size_t i = 0; i < run.size(); ++i, element.advance()) {
        run[i] = covers(shape, element.coords(), zeros) ? tensor[first + table[i]] : T{};
      }
    }
    out = write_elements<T>(run, type, out);
  } while (runs.advance());
}

bool is_row_major(const Shape& shape, const Packing& packing) {
  if (packing.digits.size() != shape.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const PackedAxis& packed = packing.digits[axis];
    if (packed.axis != axis || packed.step != 1 || packed.extent != shape[axis] || packing.origin[axis] != 0)
      return false;
  }
  return true;
}

// The part of the packed array at these indices of its outermost axis.
Packing outer_range(Packing packing, int64_t first, int64_t count) {
  PackedAxis& outer = packing.digits[0];
  packing.origin[outer.axis] += first * outer.step;
  outer.extent = count;
  return packing;
}

}  // namespace

int64_t Packing::element_count() const {
  int64_t count = 1;
  for (const PackedAxis& packed : digits) count *= packed.extent;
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

Bytes packed(const Bytes& tensor, const Shape& shape, const Packing& packing, ElementType type) {
  if (is_row_major(shape, packing)) return concatenate({type == ElementType::kF16 ? narrow_to_fp16(tensor) : tensor});
  Bytes::Recipe recipe{.name = "pack " + std::string(name(type)) + to_string(shape) + to_string(packing.origin),
                       .sources = {tensor},
                       .size = static_cast<size_t>(packing.element_count() * byte_size(type))};
  for (const auto& [axis, step, extent] : packing.digits)
    recipe.name += to_string({static_cast<int64_t>(axis), step, extent});
  const size_t stride = recipe.size / packing.digits[0].extent;
  if (tensor.recipe() == nullptr) {
    recipe.unit = stride;
    recipe.produce = [=](size_t offset, std::span<std::byte> out) {
      const auto first = static_cast<int64_t>(offset / stride);
      pack(tensor, shape, outer_range(packing, first, static_cast<int64_t>(out.size() / stride)), type, out.data());
    };
    return Bytes(std::move(recipe));
  }
  // Any part may need all of the source, so both are computed at once, and the source is then dropped.
  recipe.unit = recipe.size;
  recipe.produce = [=](size_t /*offset*/, std::span<std::byte> out) {
    const Bytes source = type == ElementType::kF16 ? narrow_to_fp16(tensor) : tensor;
    const Block block = zeroed_block(source.size());
    source.read_in_parallel(0, block.bytes);
    parallel_for(packing.digits[0].extent, [&](size_t i) {
      pack({block.owner, block.bytes}, shape, outer_range(packing, static_cast<int64_t>(i), 1),
           type == ElementType::kF16 ? ElementType::kI16 : type, &out[i * stride]);
    });
  };
  return Bytes(std::move(recipe));
}

}  // namespace litefuse

// LSH_PROJECTION, and the hash that defines it: FarmHash's Fingerprint64.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "litert/host/host_ops.h"

namespace litefuse::host {
namespace {

class Fingerprint {
 public:
  // At least four bytes.
  explicit Fingerprint(std::span<const std::byte> bytes) : bytes_(bytes), size_(bytes.size()) {}

  uint64_t value() const {
    const uint64_t multiplier = kPrime2 + 2 * size_;
    if (size_ < 8) return mix(size_ + (uint64_t{load<uint32_t>(0)} << 3U), load<uint32_t>(size_ - 4), multiplier);
    if (size_ <= 16) {
      const uint64_t head = word(0) + kPrime2;
      const uint64_t tail = word(size_ - 8);
      return mix(std::rotr(tail, 37) * multiplier + head, (std::rotr(head, 25) + tail) * multiplier, multiplier);
    }
    return size_ <= 64 ? of_short(multiplier) : of_long();
  }

 private:
  static constexpr uint64_t kPrime0 = 0xC3A5C85C97CB3127;
  static constexpr uint64_t kPrime1 = 0xB492B66FBE98F273;
  static constexpr uint64_t kPrime2 = 0x9AE16A3B2F90404F;
  using Pair = std::pair<uint64_t, uint64_t>;

  template <typename T>
  T load(size_t offset) const {
    T value = 0;
    std::memcpy(&value, &bytes_[offset], sizeof value);
    return value;
  }
  uint64_t word(size_t offset) const { return load<uint64_t>(offset); }

  static uint64_t fold(uint64_t x) { return x ^ (x >> 47U); }
  static uint64_t mix(uint64_t x, uint64_t y, uint64_t multiplier) {
    return fold((y ^ fold((x ^ y) * multiplier)) * multiplier) * multiplier;
  }

  // 17 to 64 bytes, in one or two passes that each read from both ends.
  uint64_t of_short(uint64_t multiplier) const {
    const auto spread = [](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t extra) {
      return Pair{std::rotr(a + b, 43) + std::rotr(c, 30) + d, a + std::rotr(b + extra, 18) + c};
    };
    const uint64_t head = word(0) * (size_ <= 32 ? kPrime1 : kPrime2);
    const auto [x, y] = spread(head, word(8), word(size_ - 8) * multiplier, word(size_ - 16) * kPrime2, kPrime2);
    const uint64_t first = mix(x, y, multiplier);
    if (size_ <= 32) return first;
    const auto [u, v] = spread(word(16) * multiplier, word(24), (x + word(size_ - 32)) * multiplier,
                               (first + word(size_ - 24)) * multiplier, head);
    return mix(u, v, multiplier);
  }

  Pair absorb_32_bytes(size_t offset, uint64_t a, uint64_t b) const {
    const uint64_t last = word(offset + 24);
    const uint64_t start = a + word(offset);
    const uint64_t sum = start + word(offset + 8) + word(offset + 16);
    return {sum + last, std::rotr(b + start + last, 21) + std::rotr(sum, 44) + start};
  }

  // Blocks of 64 bytes. The last one ends with the input, and so may overlap the one before it.
  uint64_t of_long() const {
    constexpr uint64_t kSeed = 81;
    uint64_t x = kSeed * kPrime2 + word(0);
    uint64_t y = kSeed * kPrime1 + 113;
    uint64_t z = fold(y * kPrime2 + 113) * kPrime2;
    Pair v;
    Pair w;
    const auto absorb = [&](size_t offset, uint64_t multiplier, uint64_t weight) {
      x = (std::rotr(x + y + v.first + word(offset + 8), 37) * multiplier) ^ (w.second * weight);
      y = std::rotr(y + v.second + word(offset + 48), 42) * multiplier + v.first * weight + word(offset + 40);
      z = std::rotr(z + w.first, 33) * multiplier;
      v = absorb_32_bytes(offset, v.second * multiplier, x + w.first);
      w = absorb_32_bytes(offset + 32, z + w.second, y + word(offset + 16));
      std::swap(x, z);
    };
    for (size_t offset = 0; offset + 64 < size_; offset += 64) absorb(offset, kPrime1, 1);
    const uint64_t multiplier = kPrime1 + 2 * (z % 256);
    w.first += (size_ - 1) % 64;
    v.first += w.first;
    w.first += v.first;
    absorb(size_ - 64, multiplier, 9);
    return mix(mix(v.first, w.first, multiplier) + fold(y) * kPrime0 + z, mix(v.second, w.second, multiplier) + x,
               multiplier);
  }

  std::span<const std::byte> bytes_;
  size_t size_;
};

// The sign of the weighted sum of the hashes of each item, with the seed before it.
int32_t projected_bit(float seed, const HostTensor& items, std::span<const float> weights) {
  const auto count = static_cast<size_t>(items.shape[0]);
  const size_t item_bytes = items.bytes.size() / count;
  std::vector<std::byte> key(sizeof seed + item_bytes);
  std::memcpy(key.data(), &seed, sizeof seed);
  double score = 0;
  for (size_t i = 0; i < count; ++i) {
    std::ranges::copy(items.bytes.as<std::byte>().subspan(i * item_bytes, item_bytes), key.begin() + sizeof seed);
    score += (weights.empty() ? 1 : weights[i]) * static_cast<double>(static_cast<int64_t>(Fingerprint(key).value()));
  }
  return score > 0 ? 1 : 0;
}

}  // namespace

std::vector<HostTensor> lsh_projection(const Call& call) {
  constexpr int32_t kSparse = 1;
  constexpr int32_t kDense = 2;
  const HostTensor& seeds = input(call, 0, ElementType::kF32, 2);
  const int64_t bits = seeds.shape[1];
  const int32_t type = call.op.options.projection_type;
  if (type != kSparse && type != kDense) reject("projection type {} is unknown", type);
  if (bits > 32) reject("its hashes have {} bits, but may have 32", bits);
  if (call.inputs.size() < 2 || call.inputs[1].shape.empty() || call.inputs[1].shape[0] < 1)
    reject("it has no items to hash");
  const HostTensor& items = call.inputs[1];
  std::span<const float> weights;
  if (call.inputs.size() > 2) {
    weights = input(call, 2, ElementType::kF32, 1).bytes.as<float>();
    if (std::ssize(weights) != items.shape[0]) reject("it has {} weights for {} items", weights.size(), items.shape[0]);
  }

  std::vector<int32_t> result;
  for (int64_t hash = 0; hash < seeds.shape[0]; ++hash) {
    int64_t bucket = 0;
    for (const float seed : seeds.bytes.as<float>().subspan(hash * bits, bits)) {
      const int32_t bit = projected_bit(seed, items, weights);
      if (type == kDense) result.push_back(bit);
      bucket = 2 * bucket + bit;
    }
    if (type == kSparse) result.push_back(static_cast<int32_t>(bucket + (hash << (bits % 32))));
  }
  const Shape shape = {std::ssize(result)};
  return {{ElementType::kI32, shape, Bytes::of(std::move(result))}};
}

}  // namespace litefuse::host

#include "tensor/bytes.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>

#include "base/block.h"
#include "base/parallel.h"

namespace litefuse {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20U;  // Small enough to stay in the cache between two steps of a recipe.

}  // namespace

struct Bytes::Deferred {
  Recipe recipe;
  std::once_flag once;
  Block block;
};

Bytes::Bytes(Recipe recipe) : size_(recipe.size) {
  const auto deferred = std::make_shared<Deferred>();
  deferred->recipe = std::move(recipe);
  deferred_ = deferred.get();
  owner_ = deferred;
}

const Bytes::Recipe* Bytes::recipe() const { return deferred_ == nullptr ? nullptr : &deferred_->recipe; }

const std::byte* Bytes::materialize() const {
  std::call_once(deferred_->once, [&] {
    deferred_->block = zeroed_block(size_);
    read_in_parallel(0, deferred_->block.bytes);
  });
  return deferred_->block.bytes.data();
}

size_t Bytes::piece_size(size_t wanted) const {
  const size_t unit = deferred_ == nullptr ? 1 : std::lcm(deferred_->recipe.unit, sizeof(int64_t));
  return std::max(wanted / unit * unit, unit);
}

void Bytes::read(size_t offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  if (deferred_ == nullptr) {
    std::memcpy(out.data(), data_ + offset, out.size());
    return;
  }
  const Recipe& recipe = deferred_->recipe;
  const size_t begin = offset / recipe.unit * recipe.unit;
  const size_t end = std::min((offset + out.size() + recipe.unit - 1) / recipe.unit * recipe.unit, size_);
  if (end - begin == out.size()) return recipe.produce(offset, out);
  std::vector<std::byte> units(end - begin);
  recipe.produce(begin, units);
  std::memcpy(out.data(), &units[offset - begin], out.size());
}

void Bytes::read_in_parallel(size_t offset, std::span<std::byte> out) const {
  const size_t piece = piece_size(kPieceBytes);
  parallel_for((out.size() + piece - 1) / piece, [&](size_t i) {
    read(offset + i * piece, out.subspan(i * piece, std::min(piece, out.size() - i * piece)));
  });
}

Bytes Bytes::part(size_t offset, size_t size) const {
  if (deferred_ == nullptr) return {owner_, {data_ + offset, size}};
  const Block block = zeroed_block(size);
  read(offset, block.bytes);
  return {block.owner, block.bytes};
}

bool Bytes::any_piece(const std::function<bool(const Bytes&)>& test) const {
  const size_t piece = piece_size(kPieceBytes);
  for (size_t offset = 0; offset < size_; offset += piece) {
    if (test(part(offset, std::min(piece, size_ - offset)))) return true;
  }
  return false;
}

bool known_equal(const Bytes& a, const Bytes& b) {
  if (a.size() != b.size()) return false;
  if (a.size() == 0 || a.identity() == b.identity()) return true;
  if (a.recipe() == nullptr && b.recipe() == nullptr) return std::memcmp(a.data(), b.data(), a.size()) == 0;
  return a.recipe() != nullptr && b.recipe() != nullptr && a.recipe()->name == b.recipe()->name &&
         std::ranges::equal(a.recipe()->sources, b.recipe()->sources, known_equal);
}

Bytes concatenate(std::vector<Bytes> parts) {
  Bytes::Recipe recipe{.name = "concatenate",
                       .sources = parts,
                       .holds_fp16_values = std::ranges::all_of(parts, &Bytes::holds_fp16_values)};
  for (const Bytes& part : parts) recipe.size += part.size();
  // Reads then split no unit of the first part, nor of others like it.
  if (!parts.empty() && parts[0].recipe() != nullptr) recipe.unit = parts[0].recipe()->unit;
  recipe.produce = [parts = std::move(parts)](size_t offset, std::span<std::byte> out) {
    for (const Bytes& part : parts) {
      const size_t skipped = std::min(offset, part.size());
      const size_t count = std::min(part.size() - skipped, out.size());
      part.read(skipped, out.first(count));
      offset -= skipped;
      out = out.subspan(count);
    }
  };
  return Bytes(std::move(recipe));
}

}  // namespace litefuse

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace litefuse {

// Immutable bytes that are cheap to copy. They may be part of a larger block, such as a model file.
// They are aligned for the elements that they hold.
//
// Deferred bytes are a recipe, such as "these fp16 weights, widened". `data` and `as` compute all of them and keep the
// result. `read`, `part` and `any_piece` do not, so large weights reach a device without a second copy on the host.
class Bytes {
 public:
  struct Recipe {
    std::string name;  // With every parameter: equal names and equal sources must give equal bytes.
    std::vector<Bytes> sources;
    size_t size = 0;
    size_t unit = 1;                 // `produce` is asked for whole units, but for the last.
    bool holds_fp16_values = false;  // They are float32 values that fp16 holds exactly.
    std::function<void(size_t offset, std::span<std::byte> out)> produce;
  };

  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view)
      : owner_(std::move(owner)), data_(view.data()), size_(view.size()) {}
  explicit Bytes(Recipe recipe);

  template <typename T>
  static Bytes of(std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return {owner, std::as_bytes(std::span(*owner))};
  }

  const std::byte* data() const { return deferred_ == nullptr ? data_ : materialize(); }
  size_t size() const { return size_; }

  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), size_ / sizeof(T)};
  }

  // Null unless they are deferred.
  const Recipe* recipe() const;
  bool holds_fp16_values() const { return recipe() != nullptr && recipe()->holds_fp16_values; }
  // Equal for copies of one object.
  const void* identity() const { return deferred_ != nullptr ? static_cast<const void*>(deferred_) : data_; }

  void read(size_t offset, std::span<std::byte> out) const;
  void read_in_parallel(size_t offset, std::span<std::byte> out) const;
  // A range, which is not deferred.
  Bytes part(size_t offset, size_t size) const;
  // Calls `test` on consecutive parts, until it is true.
  bool any_piece(const std::function<bool(const Bytes&)>& test) const;
  // About `wanted`, in whole units of the recipe.
  size_t piece_size(size_t wanted) const;

 private:
  struct Deferred;

  const std::byte* materialize() const;

  std::shared_ptr<const void> owner_;
  Deferred* deferred_ = nullptr;  // It is `owner_`.
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Whether they are equal, as far as that shows without computing deferred bytes.
bool known_equal(const Bytes& a, const Bytes& b);

// Deferred: the parts, one after another.
Bytes concatenate(std::vector<Bytes> parts);

}  // namespace litefuse

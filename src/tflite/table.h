#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace litefuse::tflite {

// A table in an untrusted FlatBuffer. Each access is verified as it is made, and throws an InputError if it would
// leave the buffer. Fields are named by their ids. A table that is absent reads as one with no fields.
class Table {
 public:
  // `bytes` are aligned to 8 and outlive all tables.
  static Table root(std::span<const std::byte> bytes);

  Table() = default;  // An absent one.

  bool is_present() const { return data_ != nullptr; }

  template <typename T>
  T scalar(int id, T fallback = {}) const {
    if (const void* address = field(id, sizeof(T))) std::memcpy(&fallback, address, sizeof(T));
    return fallback;
  }

  // A vector of `Stored`, each converted to `T`.
  template <typename Stored, typename T = Stored>
  std::vector<T> vector(int id) const {
    const std::span<const std::byte> bytes = view(id, sizeof(Stored));
    charge(bytes.size());
    std::vector<T> values(bytes.size() / sizeof(Stored));
    for (size_t i = 0; i < values.size(); ++i) {
      Stored value;
      std::memcpy(&value, &bytes[i * sizeof(Stored)], sizeof(Stored));
      values[i] = value;
    }
    return values;
  }

  // The bytes of a vector, in place.
  std::span<const std::byte> view(int id, size_t element_size = 1) const;
  std::string string(int id) const;
  Table table(int id) const;
  std::vector<Table> tables(int id) const;

  // Counts bytes that are copied out of the buffer. Many offsets may point at one object, so without a bound a small
  // file could ask for any amount of memory.
  void charge(size_t bytes) const;

 private:
  struct Buffer;

  Table(std::shared_ptr<Buffer> buffer, const uint8_t* data);
  const uint8_t* field(int id, size_t size) const;
  const uint8_t* follow(const uint8_t* offset) const;

  std::shared_ptr<Buffer> buffer_;
  const uint8_t* data_ = nullptr;
};

}  // namespace litefuse::tflite

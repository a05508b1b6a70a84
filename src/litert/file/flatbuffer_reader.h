#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace litefuse::tflite {

// Reads an untrusted FlatBuffer through flatc's accessors. It verifies the buffer, and bounds what is copied out of it:
// many offsets may point at one object, so a small file could else ask for any amount of memory. An absent vector or
// string reads as an empty one. Failures throw an InputError.
class FlatBufferReader {
 public:
  // `bytes` are aligned to 8, and outlive all that points into them.
  explicit FlatBufferReader(std::span<const std::byte> bytes)
      : bytes_(bytes), allowance_(uint64_t{16} * bytes.size() + (1U << 20U)) {}

  template <typename Root>
  const Root& verified_root() const {
    flatbuffers::Verifier::Options limits;
    limits.max_tables = 16'000'000;  // It bounds the time; a model at the limits on ops and tensors has fewer.
    // In a file above 2 GB, only constants lie past the FlatBuffer.
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()),
                                   std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), limits);
    if (!verifier.VerifyBuffer<Root>(nullptr))
      reject("an offset or a length points outside the file, which is damaged or cut short");
    return *flatbuffers::GetRoot<Root>(bytes_.data());
  }

  template <typename T, typename Stored>
  std::vector<T> vector(const flatbuffers::Vector<Stored>* stored) {
    if (stored == nullptr) return {};
    charge(uint64_t{stored->size()} * sizeof(Stored));
    std::vector<T> values(stored->size());
    for (size_t i = 0; i < values.size(); ++i) {
      Stored value;  // The verifier lets 64-bit elements be aligned to only 4.
      std::memcpy(&value, stored->Data() + i * sizeof(Stored), sizeof(Stored));
      values[i] = value;
    }
    return values;
  }

  std::string string(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    charge(stored->size());
    return stored->str();
  }

  template <typename Table>
  std::vector<const Table*> tables(const flatbuffers::Vector<flatbuffers::Offset<Table>>* stored) {
    if (stored == nullptr) return {};
    charge(uint64_t{stored->size()} * sizeof(flatbuffers::uoffset_t));
    return {stored->begin(), stored->end()};
  }

  // Counts bytes that the caller copies or makes.
  void charge(uint64_t bytes) {
    if (bytes > allowance_) reject("the file's records add up to far more than its size");
    allowance_ -= bytes;
  }

 private:
  std::span<const std::byte> bytes_;
  uint64_t allowance_;
};

}  // namespace litefuse::tflite

#include "tflite/table.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace litefuse::tflite {
namespace {

static_assert(std::endian::native == std::endian::little, "constants are used as the file stores them");

constexpr size_t kOffsetSize = sizeof(flatbuffers::uoffset_t);

void expect(bool verified) {
  if (!verified) reject("an offset or a length points outside the file, which is damaged or cut short");
}

}  // namespace

struct Table::Buffer {
  // In a file above 2 GB, only constants lie past the FlatBuffer.
  explicit Buffer(std::span<const std::byte> bytes)
      : start(reinterpret_cast<const uint8_t*>(bytes.data())),
        verifier(start, std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), /*max_depth=*/64,
                 /*max_tables=*/16'000'000),
        allowance(16 * bytes.size() + (1U << 20U)) {}

  const uint8_t* start;
  flatbuffers::Verifier verifier;
  size_t allowance;
};

Table Table::root(std::span<const std::byte> bytes) {
  const Table none(std::make_shared<Buffer>(bytes), nullptr);
  return {none.buffer_, none.follow(none.buffer_->start)};
}

Table::Table(std::shared_ptr<Buffer> buffer, const uint8_t* data) : buffer_(std::move(buffer)), data_(data) {
  if (data_ != nullptr) expect(buffer_->verifier.VerifyTableStart(data_) && buffer_->verifier.EndTable());
}

const uint8_t* Table::field(int id, size_t size) const {
  if (data_ == nullptr) return nullptr;
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(data_);
  const size_t offset = table->GetOptionalFieldOffset(flatbuffers::FieldIndexToOffset(id));
  if (offset == 0) return nullptr;
  expect(buffer_->verifier.Verify(data_ - buffer_->start + offset, size));
  return data_ + offset;
}

const uint8_t* Table::follow(const uint8_t* offset) const {
  if (offset == nullptr) return nullptr;
  const size_t distance = buffer_->verifier.VerifyOffset(offset - buffer_->start);
  expect(distance != 0);
  return offset + distance;
}

std::span<const std::byte> Table::view(int id, size_t element_size) const {
  const uint8_t* vector = follow(field(id, kOffsetSize));
  if (vector == nullptr) return {};
  expect(buffer_->verifier.VerifyVectorOrString(vector, element_size));
  const size_t count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector);
  return {reinterpret_cast<const std::byte*>(vector + kOffsetSize), count * element_size};
}

std::string Table::string(int id) const {
  const std::vector<char> text = vector<char>(id);
  return {text.begin(), text.end()};
}

Table Table::table(int id) const { return {buffer_, follow(field(id, kOffsetSize))}; }

std::vector<Table> Table::tables(int id) const {
  const std::span<const std::byte> offsets = view(id, kOffsetSize);
  charge(offsets.size());
  std::vector<Table> tables;
  for (size_t at = 0; at < offsets.size(); at += kOffsetSize) {
    tables.push_back({buffer_, follow(reinterpret_cast<const uint8_t*>(&offsets[at]))});
  }
  return tables;
}

void Table::charge(size_t bytes) const {
  if (bytes == 0) return;
  if (bytes > buffer_->allowance) reject("the file's records add up to far more than its size");
  buffer_->allowance -= bytes;
}

}  // namespace litefuse::tflite

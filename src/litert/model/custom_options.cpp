#include "litert/model/custom_options.h"

// Otherwise it needs a symbol of the static library, which Debian builds unfit for a shared one.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace litefuse::lowering {
namespace {

using Span = std::span<const uint8_t>;

// Bounds the time to verify a FlexBuffer, whose parts may share their children.
constexpr size_t kMaxBytes = 1 << 14;
constexpr size_t kMaxNumbers = 64;

void expect(bool holds) {
  if (!holds) reject("its options are damaged");
}

uint64_t take_varint(Span& bytes) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    expect(!bytes.empty() && shift < 64);
    const uint8_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

// The bytes of each occurrence of a field in a protocol buffer. Those of a number are its varint.
std::vector<Span> occurrences(Span message, uint64_t field) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  std::vector<Span> found;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    uint64_t size = 0;
    switch (tag % 8) {
      case kVarint: {
        Span rest = message;
        take_varint(rest);
        size = message.size() - rest.size();
        break;
      }
      case kFixed64: size = 8; break;
      case kFixed32: size = 4; break;
      case kDelimited: size = take_varint(message); break;
      default: expect(false);
    }
    expect(size <= message.size());
    if (tag / 8 == field) found.push_back(message.first(size));
    message = message.subspan(size);
  }
  return found;
}

template <typename Vector>
std::vector<double> numbers_in(const Vector& vector) {
  std::vector<double> numbers;
  for (size_t i = 0; i < std::min<size_t>(vector.size(), kMaxNumbers); ++i) {
    if (vector[i].IsNumeric()) numbers.push_back(vector[i].AsDouble());
  }
  return numbers;
}

std::vector<double> numbers_of(const flexbuffers::Reference& value) {
  if (value.IsBool()) return {value.AsBool() ? 1.0 : 0.0};
  if (value.IsNumeric()) return {value.AsDouble()};
  if (value.IsTypedVector()) return numbers_in(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return numbers_in(value.AsFixedTypedVector());
  return value.IsUntypedVector() ? numbers_in(value.AsVector()) : std::vector<double>();
}

int32_t to_integer(std::string_view key, double value) {
  if (!(std::abs(value) <= INT32_MAX)) reject("the option {} is {}, which is out of range", key, value);
  return static_cast<int32_t>(value);
}

}  // namespace

CustomOptions::CustomOptions(const std::vector<uint8_t>& bytes) {
  if (bytes.empty()) return;
  if (bytes.size() > kMaxBytes) reject("its options have {} bytes, above the limit of {}", bytes.size(), kMaxBytes);
  std::vector<uint8_t> seen;
  expect(flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &seen));
  const flexbuffers::Reference root = flexbuffers::GetRoot(bytes);
  const auto* end = reinterpret_cast<const char*>(bytes.data() + bytes.size());
  if (!root.IsMap()) {
    expect(root.IsUntypedVector() && root.AsVector().size() == 2 && root.AsVector()[1].IsString());
    const flexbuffers::String node = root.AsVector()[1].AsString();
    read_node({reinterpret_cast<const uint8_t*>(node.c_str()), node.size()});
    return;
  }
  const flexbuffers::Map map = root.AsMap();
  expect(map.Keys().size() == map.size());
  for (size_t i = 0; i < map.size(); ++i) {
    const char* key = map.Keys()[i].AsKey();
    const flexbuffers::Reference source = map.Values()[i];
    Value& value = values_[std::string(key, std::find(key, end, '\0'))];
    value.numbers = numbers_of(source);
    if (source.IsString()) value.text = source.AsString().str();
  }
}

void CustomOptions::read_node(Span node) {
  // The numbers of the fields of TensorFlow's NodeDef, of a map's entry, of AttrValue and of its ListValue.
  constexpr uint64_t kAttribute = 5;
  constexpr uint64_t kKey = 1;
  constexpr uint64_t kValue = 2;
  constexpr uint64_t kList = 1;
  constexpr uint64_t kString = 2;
  constexpr uint64_t kInteger = 3;
  for (const Span entry : occurrences(node, kAttribute)) {
    const std::vector<Span> keys = occurrences(entry, kKey);
    const std::vector<Span> sources = occurrences(entry, kValue);
    if (keys.empty() || sources.empty()) continue;
    Value& value = values_[std::string(keys.back().begin(), keys.back().end())];
    for (const Span text : occurrences(sources.back(), kString)) value.text.emplace(text.begin(), text.end());
    const std::vector<Span> lists = occurrences(sources.back(), kList);
    for (Span varints : occurrences(lists.empty() ? sources.back() : lists.back(), kInteger)) {
      while (!varints.empty()) value.numbers.push_back(static_cast<double>(static_cast<int64_t>(take_varint(varints))));
    }
  }
}

const CustomOptions::Value* CustomOptions::find(std::string_view key, bool is_required) const {
  const auto found = values_.find(key);
  if (found == values_.end() && is_required) reject("the option {} is missing", key);
  return found == values_.end() ? nullptr : &found->second;
}

double CustomOptions::number(std::string_view key, std::optional<double> fallback) const {
  const Value* value = find(key, !fallback);
  if (value == nullptr) return fallback.value_or(0);
  if (value->numbers.size() != 1) reject("the option {} must be a number", key);
  return value->numbers[0];
}

int32_t CustomOptions::integer(std::string_view key, std::optional<int32_t> fallback) const {
  return to_integer(key, number(key, fallback));
}

std::vector<int64_t> CustomOptions::integers(std::string_view key, size_t count) const {
  std::vector<int64_t> integers;
  for (const double value : find(key, true)->numbers) integers.push_back(to_integer(key, value));
  if (integers.size() != count) reject("the option {} must be {} numbers", key, count);
  return integers;
}

std::string CustomOptions::text(std::string_view key, const std::optional<std::string>& fallback) const {
  const Value* value = find(key, !fallback);
  if (value == nullptr) return fallback.value_or("");
  if (!value->text) reject("the option {} must be a string", key);
  return *value->text;
}

}  // namespace litefuse::lowering

#include "base/text.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>

namespace litefuse {
namespace {

// The length of the first character, or 0 if it must be escaped.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7F) || lead == '\n' ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((static_cast<uint8_t>(c) & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (static_cast<uint8_t>(c) & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLowerLimit = {0xA0, 0x800, 0x10000};  // Below are controls and overlong forms.
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= kLowerLimit[length - 2] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    result +=
        length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string quote_first_bytes(std::string_view contents) {
  constexpr size_t kQuotedBytes = 48;  // The whole first line of a Git LFS pointer.
  std::string quoted = "\"";
  for (const char c : contents.substr(0, kQuotedBytes)) {
    if (c == '\n') {
      quoted += "\\n";
    } else if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else {
      quoted += printable({&c, 1});
    }
  }
  return quoted + (contents.size() > kQuotedBytes ? "\"..." : "\"");
}

}  // namespace litefuse

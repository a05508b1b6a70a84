#pragma once

#include <string>
#include <string_view>

namespace litefuse {

// Makes text from a file safe to show: control characters other than newline, and bytes that are not UTF-8, become
// escapes such as \x1b.
std::string printable(std::string_view text);

// How a file begins, escaped, on one line and in quotes, so that one of the wrong kind names itself in an error.
std::string quote_first_bytes(std::string_view contents);

}  // namespace litefuse

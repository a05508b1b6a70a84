#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace litefuse::cli {

// One label for each line of UTF-8 text, with or without a byte-order mark. Lines end in LF, CR LF or CR, and blank
// ones at the end do not count. Any other encoding throws an InputError that says so.
std::vector<std::string> parse_labels(std::string_view text);

}  // namespace litefuse::cli

#include "labels.h"

#include <utf8.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace litefuse::cli {

std::vector<std::string> parse_labels(std::string_view text) {
  if (utf8::starts_with_bom(text.begin(), text.end())) text.remove_prefix(sizeof utf8::bom);
  std::vector<std::string> labels;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    // UTF-16 without a byte-order mark can be valid UTF-8, but for its zero bytes.
    if (!utf8::is_valid(line.begin(), line.end()) || line.find('\0') != std::string_view::npos) {
      reject("line {} ({}) is not UTF-8; save the file with that encoding", labels.size() + 1, quote_first_bytes(line));
    }
    labels.emplace_back(line);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  while (!labels.empty() && labels.back().find_first_not_of(" \t") == std::string::npos) labels.pop_back();
  return labels;
}

}  // namespace litefuse::cli

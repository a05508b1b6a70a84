#include "runtime/control_flow/fault_flags.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.h"

namespace litefuse {

void FaultFlags::add(Flag flag) {
  words_.resize(std::max<size_t>(words_.size(), element_count(flag.words.operand.shape)));
  for (Flag& earlier : flags_) {
    if (!flag.index || earlier.index != flag.index || earlier.message != flag.message) continue;
    earlier.words = std::move(flag.words);
    return;
  }
  flags_.push_back(std::move(flag));
}

const Value& FaultFlags::latest(const std::string& message, size_t index) const {
  for (const Flag& flag : flags_) {
    if (flag.index == index && flag.message == message) return flag.words;
  }
  return zero_;
}

void FaultFlags::check() {
  for (const Flag& flag : flags_) flag.words.prefetch();
  for (const Flag& flag : flags_) {
    const std::span<int32_t> words = std::span(words_).first(element_count(flag.words.operand.shape));
    flag.words.fetch_into(std::as_writable_bytes(words));
    if (std::ranges::max(words) != 0) fail("{}", printable(flag.message));
  }
}

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <string_view>

// The builtin ops of LiteRT's schema that litefuse does not run, each with its reason.
namespace litefuse::lowering {

enum class Omission : uint8_t {
  kNone,
  kStrings,   // It works on strings, or on the hash tables that hold them.
  kNoKernel,  // LiteRT's interpreter does not run it either.
};

Omission omission_of(std::string_view builtin);
// Worded to follow "since".
std::string_view reason_for(Omission omission);

}  // namespace litefuse::lowering

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "litert/lower/rule.h"

// What the rules for StableHLO's ops share.
namespace litefuse::lowering {

// The reduction that a model::Combiner is on this type. On bools, a sum is an or and a product is an and.
Reduction reduction_of(int32_t combiner, ElementType type);

// An option that has `count` values, each of them at least `lowest`. If the file leaves it out, all are `fallback`.
std::vector<int64_t> per_axis(std::string_view what, const std::vector<int64_t>& values, int64_t count, int64_t lowest,
                              int64_t fallback);

}  // namespace litefuse::lowering

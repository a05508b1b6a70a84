#include "litert/lower/left_to_litert.h"

#include <algorithm>
#include <array>

namespace litefuse::lowering {
namespace {

constexpr auto kOnStrings =
    std::to_array<std::string_view>({"HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "SKIP_GRAM"});

constexpr auto kWithoutKernel = std::to_array<std::string_view>({"CALL",
                                                                 "CONCAT_EMBEDDINGS",
                                                                 "DELEGATE",
                                                                 "PLACEHOLDER_FOR_GREATER_OP_CODES",
                                                                 "STABLEHLO_ABS",
                                                                 "STABLEHLO_BROADCAST_IN_DIM",
                                                                 "STABLEHLO_CBRT",
                                                                 "STABLEHLO_CLAMP",
                                                                 "STABLEHLO_COMPARE",
                                                                 "STABLEHLO_CONCATENATE",
                                                                 "STABLEHLO_CONVERT",
                                                                 "STABLEHLO_CONVOLUTION",
                                                                 "STABLEHLO_COSINE",
                                                                 "STABLEHLO_CUSTOM_CALL",
                                                                 "STABLEHLO_DIVIDE",
                                                                 "STABLEHLO_DOT_GENERAL",
                                                                 "STABLEHLO_DYNAMIC_SLICE",
                                                                 "STABLEHLO_DYNAMIC_UPDATE_SLICE",
                                                                 "STABLEHLO_EXPONENTIAL",
                                                                 "STABLEHLO_FLOOR",
                                                                 "STABLEHLO_IOTA",
                                                                 "STABLEHLO_LOG",
                                                                 "STABLEHLO_LOGISTIC",
                                                                 "STABLEHLO_NEGATE",
                                                                 "STABLEHLO_OR",
                                                                 "STABLEHLO_POWER",
                                                                 "STABLEHLO_REDUCE",
                                                                 "STABLEHLO_REMAINDER",
                                                                 "STABLEHLO_RESHAPE",
                                                                 "STABLEHLO_RSQRT",
                                                                 "STABLEHLO_SELECT",
                                                                 "STABLEHLO_SLICE",
                                                                 "STABLEHLO_SORT",
                                                                 "STABLEHLO_SUBTRACT",
                                                                 "STABLEHLO_TANH",
                                                                 "STABLEHLO_TRANSPOSE",
                                                                 "STABLEHLO_WHILE"});

}  // namespace

Omission omission_of(std::string_view builtin) {
  if (std::ranges::count(kOnStrings, builtin) > 0) return Omission::kStrings;
  return std::ranges::count(kWithoutKernel, builtin) > 0 ? Omission::kNoKernel : Omission::kNone;
}

std::string_view reason_for(Omission omission) {
  return omission == Omission::kStrings ? "strings and hash tables stay with LiteRT"
                                        : "LiteRT has no kernel for it either";
}

}  // namespace litefuse::lowering

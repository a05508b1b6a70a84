#include "graph/names.h"

#include <array>

namespace litefuse {
namespace {

// Each in the order of its enum.
constexpr auto kFunctions = std::to_array<std::string_view>({"abs",
                                                             "neg",
                                                             "square",
                                                             "sqrt",
                                                             "rsqrt",
                                                             "exp",
                                                             "log",
                                                             "sin",
                                                             "cos",
                                                             "floor",
                                                             "ceil",
                                                             "round",
                                                             "tanh",
                                                             "sigmoid",
                                                             "hard_swish",
                                                             "elu",
                                                             "gelu",
                                                             "gelu_tanh",
                                                             "round_away",
                                                             "round_to_fp16",
                                                             "round_to_bf16",
                                                             "sign",
                                                             "cast",
                                                             "bitcast",
                                                             "add",
                                                             "sub",
                                                             "mul",
                                                             "div",
                                                             "min",
                                                             "max",
                                                             "pow",
                                                             "atan2",
                                                             "squared_difference",
                                                             "prelu",
                                                             "floor_div",
                                                             "floor_mod",
                                                             "xor",
                                                             "shift_right",
                                                             "equal",
                                                             "less",
                                                             "less_equal",
                                                             "select",
                                                             "scale_down",
                                                             "scale_down_twice",
                                                             "rescale"});
constexpr auto kReductions = std::to_array<std::string_view>({"sum", "mean", "max", "min", "product"});

static_assert(kFunctions.size() == static_cast<size_t>(Function::kRescale) + 1);
static_assert(kReductions.size() == static_cast<size_t>(Reduction::kProduct) + 1);

std::string name(Reduction reduction) { return std::string(kReductions.at(static_cast<size_t>(reduction))); }

}  // namespace

std::span<const std::string_view> function_names() { return kFunctions; }
std::span<const std::string_view> reduction_names() { return kReductions; }

std::string name(const op::Attributes& attributes) {
  if (const auto* elementwise = std::get_if<op::Elementwise>(&attributes)) {
    return std::string(kFunctions.at(static_cast<size_t>(elementwise->function)));
  }
  if (const auto* pool = std::get_if<op::Pool>(&attributes)) return name(pool->reduction) + "_pool";
  if (const auto* reduce = std::get_if<op::Reduce>(&attributes)) return "reduce_" + name(reduce->reduction);
  return std::string(op::traits_of(attributes).name);
}

}  // namespace litefuse

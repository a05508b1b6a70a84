#include "litert/model/prepare.h"

#include <algorithm>
#include <array>
#include <random>
#include <string_view>
#include <utility>

namespace litefuse::model {
namespace {

constexpr auto kCombiners = std::to_array<std::pair<std::string_view, Combiner>>({
    {"ADD", kPlus},
    {"STABLEHLO_ADD", kPlus},
    {"MUL", kTimes},
    {"STABLEHLO_MULTIPLY", kTimes},
    {"MINIMUM", kMinimum},
    {"STABLEHLO_MINIMUM", kMinimum},
    {"MAXIMUM", kMaximum},
    {"STABLEHLO_MAXIMUM", kMaximum},
    {"LOGICAL_AND", kAll},
    {"STABLEHLO_AND", kAll},
    {"LOGICAL_OR", kAny},
    {"STABLEHLO_OR", kAny},
});

// As in LiteRT, the name of a body's only op decides, and a body without ops gives the update.
Combiner combiner_of(const Model& model, int32_t body) {
  if (body < 0 || body >= std::ssize(model.subgraphs)) return kUnsupported;
  const std::vector<Op>& ops = model.subgraphs[body].ops;
  if (ops.empty()) return kReplace;
  if (ops.size() > 1 || ops[0].is_custom) return kUnsupported;
  // NOLINTNEXTLINE(readability-qualified-auto): an array's iterator is a pointer only in some libraries.
  const auto found = std::ranges::find_if(kCombiners, [&](const auto& entry) { return entry.first == ops[0].name; });
  return found == kCombiners.end() ? kUnsupported : found->second;
}

void add_random_state(Subgraph& subgraph, Op& op, size_t input) {
  // LiteRT keeps only the low 32 bits of each seed.
  op.options.seed = static_cast<int32_t>(op.options.seed);
  op.options.seed2 = static_cast<int32_t>(op.options.seed2);
  const bool is_seeded = op.options.seed != 0 || op.options.seed2 != 0;
  if (!is_seeded) {
    std::random_device entropy;
    std::uniform_int_distribution<int64_t> any(INT64_MIN, INT64_MAX);
    op.options.seed = any(entropy);
    op.options.seed2 = any(entropy);
  }
  op.inputs.resize(input, kAbsent);
  op.inputs.push_back(static_cast<int>(subgraph.tensors.size()));
  subgraph.tensors.push_back({.name = "random_state",
                              .type = ElementType::kI64,
                              .type_name = "int64",
                              .shape = {3},
                              .shape_signature = {3},
                              .is_variable = true,
                              .survives_resets = !is_seeded});
}

}  // namespace

void prepare_ops(Model& model) {
  for (Subgraph& subgraph : model.subgraphs) {
    for (Op& op : subgraph.ops) {
      if (op.is_custom) continue;
      if (op.name == "STABLEHLO_REDUCE_WINDOW" || op.name == "STABLEHLO_SCATTER")
        op.options.reduce_function = combiner_of(model, op.options.body_subgraph);
      if (op.name == "RANDOM_UNIFORM" || op.name == "RANDOM_STANDARD_NORMAL") add_random_state(subgraph, op, 1);
      if (op.name == "MULTINOMIAL") add_random_state(subgraph, op, 2);
      if (op.name == "SEGMENT_SUM" && op.inputs.size() == 2 && op.inputs[1] != kAbsent)
        op.runs_on_host = !subgraph.tensors[op.inputs[1]].constant;
    }
  }
}

}  // namespace litefuse::model

#include "litert/lower/rule_tables.h"

#include <algorithm>
#include <array>

#include "litert/model/constants.h"

namespace litefuse::lowering {
namespace {

using Table = std::span<const Rule> (*)();

constexpr auto kPlainTables =
    std::to_array<Table>({layer_rules, arithmetic_rules, movement_rules, slice_rules, constant_rules, index_rules,
                          pool_rules, sampling_rules, lstm_rules, recurrent_rules, scatter_rules, stablehlo_rules,
                          reduce_window_rules, random_rules, audio_rules});
constexpr auto kQuantizedTables = std::to_array<Table>(
    {quantized_rules, quantized_function_rules, quantized_normalization_rules, quantized_pool_rules});
constexpr auto kComplexTables = std::to_array<Table>({complex_rules});
// These only move elements, so they serve complex numbers as int64.
constexpr auto kMovingTables = std::to_array<Table>({movement_rules, slice_rules});
constexpr auto kOtherMovingOps =
    std::to_array<std::string_view>({"GATHER", "GATHER_ND", "RANK", "SHAPE", "ZEROS_LIKE"});

const Rule* find_in(std::span<const Table> tables, const model::Op& op) {
  for (const Table table : tables) {
    for (const Rule& rule : table()) {
      if (rule.name == op.name && (rule.trait == Trait::kCustom) == op.is_custom) return &rule;
    }
  }
  return nullptr;
}

}  // namespace

Domain domain_of(const model::Subgraph& subgraph, const model::Op& op, const std::function<bool(int)>& known) {
  const auto is_complex = [&](int index) {
    return index != model::kAbsent && subgraph.tensors[index].kind == model::Kind::kComplex;
  };
  if (std::ranges::any_of(op.inputs, is_complex) || std::ranges::any_of(op.outputs, is_complex))
    return Domain::kComplex;
  const auto is_quantized_at = [&](int index) {
    return index != model::kAbsent && is_quantized(subgraph.tensors[index]);
  };
  if (std::ranges::any_of(op.outputs, is_quantized_at)) return Domain::kQuantized;
  // Known weights count as the floats that they stand for, where an op makes floats of them. A cast ignores scales.
  const auto is_float_at = [&](int index) { return subgraph.tensors[index].type == ElementType::kF32; };
  const bool dequantizes = std::ranges::any_of(op.outputs, is_float_at) && op.name != "CAST" && op.name != "BITCAST";
  const bool quantized = std::ranges::any_of(
      op.inputs, [&](int index) { return is_quantized_at(index) && !(dequantizes && known(index)); });
  return quantized ? Domain::kQuantized : Domain::kPlain;
}

const Rule* find_rule(const model::Op& op, Domain domain) {
  const Rule* plain = find_in(kPlainTables, op);
  if (domain == Domain::kPlain) return plain;
  if (domain == Domain::kComplex) {
    if (const Rule* special = find_in(kComplexTables, op)) return special;
    return std::ranges::count(kOtherMovingOps, op.name) > 0 ? plain : find_in(kMovingTables, op);
  }
  if (const Rule* special = find_in(kQuantizedTables, op)) return special;
  constexpr std::array kServeBoth = {Trait::kAlsoQuantized, Trait::kIgnoresScale, Trait::kRearranges,
                                     Trait::kReadsShape};
  return plain != nullptr && std::ranges::count(kServeBoth, plain->trait) > 0 ? plain : nullptr;
}

std::vector<Rule> all_rules() {
  std::vector<Rule> rules;
  for (const auto tables :
       std::initializer_list<std::span<const Table>>{kPlainTables, kQuantizedTables, kComplexTables}) {
    for (const Table table : tables) rules.insert(rules.end(), table().begin(), table().end());
  }
  return rules;
}

}  // namespace litefuse::lowering

#include <algorithm>
#include <map>

#include "base/error.h"
#include "lower/constants.h"
#include "lower/lower.h"
#include "lower/rule.h"

namespace litefuse {
namespace {

using lowering::Trait;

// Why litefuse cannot hold this tensor, or nothing. `is_known` says that it does not depend on the inputs' values.
std::string tensor_problem(const model::Tensor& tensor, bool is_known) {
  if (!tensor.type || tensor.kind != model::Kind::kPlain) return fmt::format("on tensors of {}", tensor.type_name);
  if (tensor.is_variable) return "on variable tensors";
  if (is_known || !is_compressed(tensor) || (is_quantized(tensor) && byte_size(*tensor.type) == 1)) return "";
  return fmt::format("on {}{} values at run time", is_quantized(tensor) ? "quantized " : "", tensor.type_name);
}

// What is unsupported about the op, worded to follow its name, or nothing. Marks the outputs that are known.
std::optional<std::string> op_problem(const model::Subgraph& subgraph, const model::Op& op, std::vector<bool>& known) {
  const bool quantized = lowering::works_on_quantized(subgraph, op, [&](int index) -> bool { return known[index]; });
  const lowering::Rule* rule = lowering::find_rule(op, quantized);
  const Trait trait = rule != nullptr ? rule->trait : Trait::kNone;
  const auto is_known = [&](int index) { return index == model::kAbsent || known[index]; };
  const bool folds =
      trait == Trait::kReadsShape || (!op.inputs.empty() && std::all_of(op.inputs.begin(), op.inputs.end(), is_known));
  for (const int index : op.outputs) known[index] = folds;

  if (rule == nullptr)
    return op.is_custom ? "as a custom op" : lowering::find_rule(op, false) != nullptr ? "on quantized values" : "";
  for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
    for (const int index : *indices) {
      if (index == model::kAbsent) continue;
      std::string problem = tensor_problem(subgraph.tensors[index], known[index]);
      if (!problem.empty()) return problem;
    }
  }
  if (trait == Trait::kOnlyFolds && !folds) return "on values that are computed at run time";
  for (const int index : op.outputs) {
    const model::Tensor& output = subgraph.tensors[index];
    if (is_compressed(output) && !quantized && trait != Trait::kRearranges)
      return fmt::format("with a result in {}", output.type_name);
  }
  return std::nullopt;
}

std::string list_ops(const std::vector<size_t>& indices) {
  constexpr size_t kShown = 4;
  std::string text = indices.size() == 1 ? "op " : "ops ";
  for (size_t i = 0; i < std::min(indices.size(), kShown); ++i)
    text += fmt::format("{}{}", i > 0 ? ", " : "", indices[i]);
  return indices.size() > kShown ? fmt::format("{} and {} more", text, indices.size() - kShown) : text;
}

}  // namespace

void check_supported(const model::Model& model, int subgraph) {
  if (subgraph < 0 || subgraph >= std::ssize(model.subgraphs)) reject("the model has no subgraph {}", subgraph);
  const model::Subgraph& graph = model.subgraphs[subgraph];
  std::vector<bool> known;
  known.reserve(graph.tensors.size());
  for (const model::Tensor& tensor : graph.tensors)
    known.push_back(tensor.constant || element_count(tensor.shape) == 0);
  for (const int index : graph.inputs) known[index] = false;

  std::map<std::string, std::vector<size_t>> unsupported;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const model::Op& op = graph.ops[index];
    if (const auto problem = op_problem(graph, op, known)) {
      unsupported[problem->empty() ? op.name : op.name + " " + *problem].push_back(index);
    }
  }

  std::string lines;
  for (const auto& [what, indices] : unsupported) lines += fmt::format("\n  {} ({})", what, list_ops(indices));
  const auto check_ends = [&](const char* role, const std::vector<int>& indices) {
    for (const int index : indices) {
      const model::Tensor& tensor = graph.tensors[index];
      if (tensor_problem(tensor, false).empty()) continue;
      lines += fmt::format("\n  {} \"{}\" of {}{}", role, tensor.name, tensor.is_variable ? "variable " : "",
                           tensor.type_name);
    }
  };
  check_ends("input", graph.inputs);
  check_ends("output", graph.outputs);
  if (!lines.empty()) reject("these parts of the model are not supported:{}", lines);
}

}  // namespace litefuse

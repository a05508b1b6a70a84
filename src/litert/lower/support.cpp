#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "litert/lower/left_to_litert.h"
#include "litert/lower/lower.h"
#include "litert/lower/rule_tables.h"
#include "litert/lower/storage_types.h"
#include "litert/model/constants.h"

namespace litefuse {
namespace {

using lowering::Domain;
using lowering::Structure;
using lowering::Trait;

// What is unsupported about an op, worded to follow its name.
using Problem = std::optional<std::string>;

// Why litefuse cannot hold this tensor, or nothing. `is_known` says that it does not depend on the inputs' values.
std::string tensor_problem(const model::Tensor& tensor, bool is_known) {
  if (!tensor.type) return fmt::format("on tensors of {}", tensor.type_name);
  if (tensor.is_variable) return tensor.constant ? "on variable tensors that are also constants" : "";
  if (is_known || !is_quantized(tensor) || byte_size(*tensor.type) <= 4) return "";
  return fmt::format("on quantized {} values at run time", tensor.type_name);
}

Problem tensors_problem(const model::Subgraph& subgraph, const model::Op& op, const std::vector<bool>& known) {
  const bool is_plain = lowering::structure_of(op) == Structure::kPlain;
  for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
    for (const int index : *indices) {
      if (index == model::kAbsent && !is_plain) return "with an input left out";
      if (index == model::kAbsent || (!is_plain && subgraph.tensors[index].kind == model::Kind::kResource)) continue;
      std::string problem = tensor_problem(subgraph.tensors[index], known[index]);
      if (!problem.empty()) return problem;
    }
  }
  return std::nullopt;
}

std::string missing_op_problem(const model::Op& op) {
  if (op.is_custom) return "as a custom op";
  const lowering::Omission omission = lowering::omission_of(op.name);
  return omission == lowering::Omission::kNone ? "" : fmt::format("({})", lowering::reason_for(omission));
}

bool has_uint64(const model::Subgraph& subgraph, const model::Op& op) {
  const auto is_uint64 = [&](int index) {
    return index != model::kAbsent && subgraph.tensors[index].kind == model::Kind::kUnsigned &&
           subgraph.tensors[index].type == ElementType::kI64;
  };
  return std::ranges::any_of(op.inputs, is_uint64) || std::ranges::any_of(op.outputs, is_uint64);
}

// Marks the outputs that are known.
Problem plain_problem(const model::Subgraph& subgraph, const model::Op& op, std::vector<bool>& known) {
  const Domain domain = lowering::domain_of(subgraph, op, [&](int index) -> bool { return known[index]; });
  const bool quantized = domain == Domain::kQuantized;
  const lowering::Rule* rule = lowering::find_rule(op, domain);
  const Trait trait = rule != nullptr ? rule->trait : Trait::kNone;
  const auto is_known = [&](int index) { return index == model::kAbsent || known[index]; };
  const bool folds =
      trait == Trait::kReadsShape || (!op.inputs.empty() && std::all_of(op.inputs.begin(), op.inputs.end(), is_known));
  for (const int index : op.outputs) known[index] = folds;

  if (rule == nullptr && lowering::find_rule(op, Domain::kPlain) == nullptr) return missing_op_problem(op);
  if (rule == nullptr) return quantized ? "on quantized values" : "on tensors of complex64";
  if (Problem problem = tensors_problem(subgraph, op, known)) return problem;
  const bool only_moves = trait == Trait::kRearranges || trait == Trait::kReadsShape;
  if (has_uint64(subgraph, op) && !only_moves && !lowering::ignores_sign(op, subgraph)) return "on tensors of uint64";
  return std::nullopt;
}

Problem count_problem(const model::Op& op, size_t inputs, size_t outputs) {
  if (op.inputs.size() == inputs && op.outputs.size() == outputs) return std::nullopt;
  return fmt::format("with {} inputs and {} outputs in place of {} and {}", op.inputs.size(), op.outputs.size(), inputs,
                     outputs);
}

Problem call_problem(const model::Model& model, const model::Op& op) {
  const Structure structure = lowering::structure_of(op);
  const std::vector<int> callees = lowering::callees_of(op);
  if (structure == Structure::kIf && callees.empty()) return "without branches";
  for (size_t i = 0; i < callees.size(); ++i) {
    if (callees[i] < 0 || callees[i] >= std::ssize(model.subgraphs))
      return fmt::format("of subgraph {}, which the model lacks", callees[i]);
    const model::Subgraph& callee = model.subgraphs[callees[i]];
    if (std::ranges::any_of(callee.inputs, [&](int index) { return callee.tensors[index].is_variable; }))
      return "of a subgraph whose input is a variable tensor";
    const bool is_condition = structure == Structure::kWhile && i == 0;
    if (is_condition && callee.outputs.size() != 1) return "whose condition has not one output";
    const size_t inputs = callee.inputs.size() + (structure == Structure::kIf ? 1 : 0);
    if (Problem problem = count_problem(op, inputs, is_condition ? inputs : callee.outputs.size())) return problem;
  }
  return std::nullopt;
}

Problem structure_problem(const model::Model& model, const model::Subgraph& subgraph, const model::Op& op,
                          std::vector<bool>& known) {
  const Structure structure = lowering::structure_of(op);
  if (Problem problem = structure == Structure::kVarHandle        ? count_problem(op, 0, 1)
                        : structure == Structure::kReadVariable   ? count_problem(op, 1, 1)
                        : structure == Structure::kAssignVariable ? count_problem(op, 2, 0)
                                                                  : call_problem(model, op)) {
    return problem;
  }
  for (size_t i = 0; structure == Structure::kWhile && i < op.outputs.size(); ++i) {
    const model::Subgraph& body = model.subgraphs[op.options.body_subgraph];
    known[op.outputs[i]] = op.inputs[i] != model::kAbsent && known[op.inputs[i]] && body.outputs[i] == body.inputs[i];
  }
  if (std::ranges::any_of(op.outputs, [&](int index) { return subgraph.tensors[index].is_variable; }))
    return "with a variable tensor as its result";
  return tensors_problem(subgraph, op, known);
}

// `known_inputs` may be shorter than the subgraph's inputs.
std::vector<bool> known_at_start(const model::Subgraph& subgraph, const std::vector<bool>& known_inputs) {
  std::vector<bool> known;
  known.reserve(subgraph.tensors.size());
  for (const model::Tensor& tensor : subgraph.tensors)
    known.push_back(tensor.constant || element_count(tensor.shape) == 0);
  for (size_t i = 0; i < subgraph.inputs.size(); ++i)
    known[subgraph.inputs[i]] = i < known_inputs.size() && known_inputs[i];
  return known;
}

Problem op_problem(const model::Model& model, const model::Subgraph& subgraph, const model::Op& op,
                   std::vector<bool>& known) {
  return lowering::structure_of(op) == Structure::kPlain ? plain_problem(subgraph, op, known)
                                                         : structure_problem(model, subgraph, op, known);
}

std::string describe(const model::Op& op, const std::string& problem) {
  return problem.empty() ? op.name : op.name + " " + problem;
}

std::string list_ops(const std::vector<size_t>& indices) {
  constexpr size_t kShown = 4;
  std::string text = indices.size() == 1 ? "op " : "ops ";
  for (size_t i = 0; i < std::min(indices.size(), kShown); ++i)
    text += fmt::format("{}{}", i > 0 ? ", " : "", indices[i]);
  return indices.size() > kShown ? fmt::format("{} and {} more", text, indices.size() - kShown) : text;
}

void check_inputs(const model::Subgraph& subgraph) {
  std::set<int> seen;
  for (const int index : subgraph.inputs) {
    const model::Tensor& tensor = subgraph.tensors[index];
    if (!seen.insert(index).second) reject("input {} (\"{}\") already has a value", index, tensor.name);
  }
}

// Lists the unsupported ops of a subgraph and of the subgraphs that it calls.
class Survey {
 public:
  explicit Survey(const model::Model& model) : model_(model) {}

  // Gives the length of the longest chain of calls from this subgraph.
  int visit(int index, const std::vector<bool>& known_inputs, int depth) {
    const auto seen = heights_.find(index);
    if (depth + (seen == heights_.end() ? 0 : seen->second) > lowering::kMaxNesting)
      reject("its subgraphs call each other more than the limit of {} deep", lowering::kMaxNesting);
    if (seen != heights_.end()) return seen->second;
    if (!open_.insert(index).second) reject("subgraph {} calls itself, which is not supported", index);

    const model::Subgraph& subgraph = model_.subgraphs[index];
    check_inputs(subgraph);
    std::vector<bool> known = known_at_start(subgraph, known_inputs);
    std::map<std::string, std::vector<size_t>> unsupported;
    int height = 0;
    for (size_t position = 0; position < subgraph.ops.size(); ++position) {
      const model::Op& op = subgraph.ops[position];
      if (const Problem problem = op_problem(model_, subgraph, op, known)) {
        unsupported[describe(op, *problem)].push_back(position);
        continue;
      }
      for (const int callee : lowering::callees_of(op))
        height = std::max(height, 1 + visit(callee, known_arguments(op, known), depth + 1));
    }
    const std::string where = depth == 0 ? "" : fmt::format(" of subgraph {}", index);
    for (const auto& [what, ops] : unsupported) lines += fmt::format("\n  {} ({}{})", what, list_ops(ops), where);
    return heights_[index] = height;
  }

  std::string lines;

 private:
  static std::vector<bool> known_arguments(const model::Op& op, const std::vector<bool>& known) {
    const bool is_loop = lowering::structure_of(op) == Structure::kWhile;
    std::vector<bool> arguments;
    for (const int index : is_loop ? op.outputs : lowering::arguments_of(op)) arguments.push_back(known[index]);
    return arguments;
  }

  const model::Model& model_;
  std::set<int> open_;
  std::map<int, int> heights_;
};

[[noreturn]] void reject_with_advice(const std::string& lines) {
  reject(
      "these parts of the model are not supported:{}\n"
      "If LiteRT runs them, it can leave the rest to litefuse's delegate:\n"
      "  from ai_edge_litert.interpreter import Interpreter, load_delegate\n"
      "  Interpreter(path, experimental_delegates=[load_delegate(litefuse.delegate_path())])",
      lines);
}

const model::Subgraph& subgraph_at(const model::Model& model, int index) {
  if (index < 0 || index >= std::ssize(model.subgraphs)) reject("the model has no subgraph {}", index);
  return model.subgraphs[index];
}

}  // namespace

std::vector<std::string> find_op_problems(const model::Model& model, int subgraph) {
  const model::Subgraph& graph = subgraph_at(model, subgraph);
  std::vector<bool> known = known_at_start(graph, {});
  std::vector<std::string> problems;
  problems.reserve(graph.ops.size());
  for (const model::Op& op : graph.ops) {
    const Problem problem = op_problem(model, graph, op, known);
    problems.push_back(problem ? describe(op, *problem) + " is not supported" : "");
  }
  return problems;
}

void check_supported(const model::Model& model, int subgraph) {
  const model::Subgraph& graph = subgraph_at(model, subgraph);
  Survey survey(model);
  survey.visit(subgraph, {}, 0);
  const auto check_ends = [&](const char* role, const std::vector<int>& indices) {
    for (const int index : indices) {
      const model::Tensor& tensor = graph.tensors[index];
      if (tensor_problem(tensor, false).empty()) continue;
      survey.lines += fmt::format("\n  {} \"{}\" of {}{}", role, tensor.name, tensor.is_variable ? "variable " : "",
                                  tensor.type_name);
    }
  };
  check_ends("input", graph.inputs);
  check_ends("output", graph.outputs);
  if (!survey.lines.empty()) reject_with_advice(survey.lines);
}

}  // namespace litefuse

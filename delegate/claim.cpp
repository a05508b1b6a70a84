#include "claim.h"

#include <algorithm>

#include "base/error.h"
#include "litert/lower/lower.h"

namespace litefuse::delegate {
namespace {

std::string lowering_problem(const Excerpt& excerpt) {
  try {
    lower(excerpt.model);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace

Claim::Claim(host::Context& context) : graph_(read_graph(context)) {
  for (int op = 0; op < std::ssize(graph_.nodes); ++op) op_of_node_[graph_.nodes[op]] = op;
  for (const int tensor : outputs_of(context, graph_.nodes)) graph_outputs_.insert(tensor);
  for (bool dropped = true; dropped;) {
    find_folded_ops();
    dropped = false;
    for (const host::Partition& partition : preview(context, nodes()))
      dropped = drop_first_failure(partition) || dropped;
  }
}

std::vector<int> Claim::nodes() const {
  std::vector<int> claimed;
  for (size_t op = 0; op < graph_.nodes.size(); ++op) {
    if (graph_.problems[op].empty()) claimed.push_back(graph_.nodes[op]);
  }
  return claimed;
}

std::vector<int> Claim::ops_of(const host::Partition& partition) const {
  std::vector<int> ops;
  for (const int node : host::elements(partition.nodes)) ops.push_back(op_of_node_.at(node));
  std::ranges::sort(ops);
  return ops;
}

void Claim::find_folded_ops() {
  folded_.clear();
  read_by_host_ = graph_outputs_;
  const model::Subgraph& subgraph = graph_.subgraph();
  const auto is_constant = [&](int tensor) {
    return tensor == model::kAbsent || subgraph.tensors[tensor].constant || folded_.contains(tensor);
  };
  for (int index = 0; index < std::ssize(subgraph.ops); ++index) {
    const model::Op& op = subgraph.ops[index];
    if (!graph_.problems[index].empty()) {
      read_by_host_.insert(op.inputs.begin(), op.inputs.end());
    } else if (std::ranges::all_of(op.inputs, is_constant)) {
      for (const int tensor : op.outputs) folded_[tensor] = index;
    }
  }
}

// Some faults show only in lowering, such as an axis that is not constant.
bool Claim::drop_first_failure(const host::Partition& partition) {
  std::string problem = lowering_problem(excerpt(partition));
  if (problem.empty()) return false;
  const std::vector<int> ops = ops_of(partition);
  size_t good = 0;
  size_t bad = ops.size();
  while (bad - good > 1) {
    const size_t count = (good + bad) / 2;
    std::vector<int> results;
    for (const int op : std::span(ops).first(count)) {
      const std::vector<int>& outputs = graph_.subgraph().ops[op].outputs;
      results.insert(results.end(), outputs.begin(), outputs.end());
    }
    const std::string found = lowering_problem(excerpt(std::span(ops).first(count), results));
    (found.empty() ? good : bad) = count;
    if (!found.empty()) problem = found;
  }
  graph_.problems[ops.at(bad - 1)] = problem;
  return true;
}

Excerpt Claim::excerpt(const host::Partition& partition) const {
  std::vector<int> outputs;
  for (const int tensor : host::elements(partition.outputs)) {
    if (!folded_.contains(tensor) || read_by_host_.contains(tensor)) outputs.push_back(tensor);
  }
  return excerpt(ops_of(partition), outputs);
}

Excerpt Claim::excerpt(std::span<const int> ops, std::vector<int> outputs) const {
  const model::Subgraph& whole = graph_.subgraph();
  std::set<int> needed(ops.begin(), ops.end());
  for (std::vector<int> pending(ops.begin(), ops.end()); !pending.empty();) {
    const model::Op& op = whole.ops[pending.back()];
    pending.pop_back();
    for (const int tensor : op.inputs) {
      const auto maker = folded_.find(tensor);
      if (maker != folded_.end() && needed.insert(maker->second).second) pending.push_back(maker->second);
    }
  }

  Excerpt result{.outputs = std::move(outputs)};
  result.model.subgraphs.emplace_back();
  model::Subgraph part;
  std::map<int, int> renumbered = {{model::kAbsent, model::kAbsent}};
  const auto renumber = [&](int& tensor, bool is_read) {
    const auto [entry, is_new] = renumbered.emplace(tensor, part.tensors.size());
    if (is_new) part.tensors.push_back(whole.tensors[tensor]);
    if (is_new && is_read && !part.tensors.back().constant) {
      result.inputs.push_back(tensor);
      part.inputs.push_back(entry->second);
    }
    tensor = entry->second;
  };
  for (const int index : needed) {
    model::Op& op = part.ops.emplace_back(whole.ops[index]);
    for (int& tensor : op.inputs) renumber(tensor, true);
    for (int& tensor : op.outputs) renumber(tensor, false);
  }
  for (const int tensor : result.outputs) part.outputs.push_back(renumbered.at(tensor));
  copy_decompositions(graph_.model, part, result.model);
  result.model.subgraphs[0] = std::move(part);
  return result;
}

std::string Claim::describe_rest() const {
  std::map<std::string, std::pair<int, std::string>> kinds;  // A count, and the first reason.
  for (size_t op = 0; op < graph_.nodes.size(); ++op) {
    if (graph_.problems[op].empty()) continue;
    ++kinds.try_emplace(graph_.subgraph().ops[op].name, 0, graph_.problems[op]).first->second.first;
  }
  if (kinds.empty()) return "";
  std::string text =
      fmt::format("LiteRT keeps {} of {} ops:", graph_.nodes.size() - nodes().size(), graph_.nodes.size());
  for (const auto& [name, kind] : kinds) text += fmt::format("\n  {} {}: {}", kind.first, name, kind.second);
  return text;
}

}  // namespace litefuse::delegate

#include "litert/lower/structure.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <string_view>

#include "graph/sharing.h"

namespace litefuse::lowering {
namespace {

struct StructuralOp {
  std::string_view name;
  Structure structure;
  bool is_custom = false;
};

constexpr auto kStructuralOps = std::to_array<StructuralOp>({
    {"ASSIGN_VARIABLE", Structure::kAssignVariable},
    {"CALL_ONCE", Structure::kCallOnce},
    {"IF", Structure::kIf},
    {"LSH_PROJECTION", Structure::kHost},
    {"NON_MAX_SUPPRESSION_V4", Structure::kHost},
    {"NON_MAX_SUPPRESSION_V5", Structure::kHost},
    {"READ_VARIABLE", Structure::kReadVariable},
    {"STABLEHLO_CASE", Structure::kIf},
    {"STABLEHLO_COMPOSITE", Structure::kComposite},
    {"TFLite_Detection_PostProcess", Structure::kHost, true},
    {"UNIQUE", Structure::kHost},
    {"VAR_HANDLE", Structure::kVarHandle},
    {"WHERE", Structure::kHost},
    {"WHILE", Structure::kWhile},
});

// The size of the model's constants, in bytes or in elements. What several share counts once, so that a small file
// cannot claim more.
int64_t size_of_constants(const model::Model& model, bool in_elements) {
  struct Range {
    uintptr_t start;
    size_t size;
    int64_t bits;
  };
  std::vector<Range> ranges;
  for (const model::Subgraph& subgraph : model.subgraphs) {
    for (const model::Tensor& tensor : subgraph.tensors) {
      if (!tensor.constant || !tensor.type) continue;
      const Bytes bytes = stored_bytes(tensor);
      const int64_t bits = tensor.packed_bits > 0 ? tensor.packed_bits : 8 * byte_size(*tensor.type);
      ranges.push_back({reinterpret_cast<uintptr_t>(bytes.data()), bytes.size(), in_elements ? bits : 8});
    }
  }
  std::ranges::sort(ranges, {}, &Range::start);
  int64_t total = 0;
  uintptr_t covered = 0;
  for (const auto& [start, size, bits] : ranges) {
    total += static_cast<int64_t>(start + size - std::min(std::max(start, covered), start + size)) * 8 / bits;
    covered = std::max(covered, start + size);
  }
  return total;
}

WeightSharing sharing_of(const model::Model& model) {
  if (size_of_constants(model, true) > kLargeModelWeights) return WeightSharing::kAllLarge;
  return model.signatures.size() > 1 ? WeightSharing::kMatrices : WeightSharing::kHugeOnly;
}

std::vector<size_t> find_live_ends(const model::Subgraph& subgraph) {
  std::vector<size_t> ends(subgraph.tensors.size());
  for (size_t position = 0; position < subgraph.ops.size(); ++position) {
    for (const int input : subgraph.ops[position].inputs) {
      if (input != model::kAbsent) ends[input] = position + 1;
    }
  }
  for (const int output : subgraph.outputs) ends[output] = std::numeric_limits<size_t>::max();
  return ends;
}

}  // namespace

Structure structure_of(const model::Op& op) {
  if (op.runs_on_host) return Structure::kHost;
  for (const StructuralOp& known : kStructuralOps) {
    if (known.name == op.name && known.is_custom == op.is_custom) return known.structure;
  }
  return Structure::kPlain;
}

std::vector<std::pair<std::string, Structure>> structural_ops() {
  std::vector<std::pair<std::string, Structure>> ops;
  ops.reserve(kStructuralOps.size());
  for (const StructuralOp& known : kStructuralOps) ops.emplace_back(known.name, known.structure);
  return ops;
}

std::vector<int> callees_of(const model::Op& op) {
  switch (structure_of(op)) {
    case Structure::kComposite: return {op.options.decomposition_subgraph};
    case Structure::kIf:
      return op.name == "IF" ? std::vector{op.options.then_subgraph, op.options.else_subgraph}
                             : op.options.branch_subgraphs;
    case Structure::kWhile: return {op.options.cond_subgraph, op.options.body_subgraph};
    case Structure::kCallOnce: return {op.options.init_subgraph};
    default: return {};
  }
}

std::vector<int> arguments_of(const model::Op& op) {
  const bool has_condition = structure_of(op) == Structure::kIf && !op.inputs.empty();
  return {op.inputs.begin() + (has_condition ? 1 : 0), op.inputs.end()};
}

int8_t reset_value(const model::Tensor& variable) {
  const std::vector<int64_t>& zero_points = variable.quantization.zero_points;
  return static_cast<int8_t>(variable.type == ElementType::kI8 && !zero_points.empty() ? zero_points[0] : 0);
}

Outline::Outline(const model::Model& model)
    : model_(model),
      budget_(std::max(size_of_constants(model, false), size_of_constants(model, true))),
      sharing_(sharing_of(model)) {
  for (int index = 0; index < std::ssize(model.subgraphs); ++index) {
    const model::Subgraph& subgraph = model.subgraphs[index];
    live_until_.push_back(find_live_ends(subgraph));
    for (int i = 0; i < std::ssize(subgraph.tensors); ++i) {
      const model::Tensor& tensor = subgraph.tensors[i];
      if (tensor.is_variable && tensor.type) variable_tensors_[{index, i}] = add_variable({tensor.name, &tensor});
    }
    for (const model::Op& op : subgraph.ops) {
      if (structure_of(op) != Structure::kVarHandle) continue;
      const auto [resource, is_new] = resources_.try_emplace({op.options.container, op.options.shared_name});
      if (is_new) resource->second = add_variable({op.options.shared_name});
    }
  }
}

Key Outline::add_variable(Variable variable) {
  const Key key = -1 - static_cast<Key>(variables_.size());
  variables_.emplace(key, std::move(variable));
  return key;
}

Key Outline::key_of(int subgraph, int tensor) const {
  const auto found = variable_tensors_.find({subgraph, tensor});
  return found == variable_tensors_.end() ? tensor : found->second;
}

std::vector<Key> Outline::variable_tensors_of(int subgraph) const {
  std::vector<Key> keys;
  const auto end = variable_tensors_.lower_bound({subgraph + 1, 0});
  for (auto each = variable_tensors_.lower_bound({subgraph, 0}); each != end; ++each) keys.push_back(each->second);
  return keys;
}

Key Outline::resource_of(const model::Op& var_handle) const {
  return resources_.at({var_handle.options.container, var_handle.options.shared_name});
}

bool Outline::reaches(int subgraph, Structure structure) const {
  std::set<int> seen = {subgraph};
  for (std::vector<int> pending = {subgraph}; !pending.empty();) {
    const model::Subgraph& graph = model_.subgraphs.at(pending.back());
    pending.pop_back();
    if (std::ranges::any_of(graph.tensors, &model::Tensor::is_variable)) return true;
    for (const model::Op& op : graph.ops) {
      if (structure_of(op) == structure) return true;
      if (structure_of(op) == Structure::kCallOnce) continue;
      for (const int callee : callees_of(op)) {
        if (seen.insert(callee).second) pending.push_back(callee);
      }
    }
  }
  return false;
}

}  // namespace litefuse::lowering

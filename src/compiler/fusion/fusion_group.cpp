#include "compiler/fusion/fusion_group.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "compiler/fusion/op_kinds.h"
#include "graph/text.h"
#include "tensor/elements.h"

namespace litefuse::compiler {
namespace {

class Extractor {
 public:
  Extractor(const Graph& graph, const Layout& layout, const Sequence& sequence, int begin)
      : graph_(graph), layout_(layout), sequence_(sequence), begin_(begin) {}

  FusionGroup extract(int end) {
    for (int position = begin_; position < end; ++position) {
      const Op& op = graph_.ops[sequence_.ops[position]];
      const TensorId output = copy_op(op);
      if (position == end - 1 || sequence_.last_reader[op.output] >= end) group_.graph.outputs.push_back(output);
    }
    group_.stores_fp16 = layout_.stores_fp16;
    group_.computes_fp16 = layout_.computes_fp16;
    return std::move(group_);
  }

 private:
  TensorId copy_tensor(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    group_.graph.tensors.push_back(
        {.type = tensor.type, .shape = tensor.shape, .constant = tensor.constant, .file_index = tensor.file_index});
    group_.ranges.push_back(layout_.ranges[id]);
    group_.locations.push_back(layout_.locations[id]);
    return static_cast<TensorId>(group_.ranges.size() - 1);
  }

  TensorId copy_op(Op op) {
    for (TensorId& input : op.inputs) input = find_input(input);
    op.output = copies_[op.output] = copy_tensor(op.output);
    group_.graph.ops.push_back(std::move(op));
    return group_.graph.ops.back().output;
  }

  TensorId find_input(TensorId id) {
    if (graph_.is_constant(id)) return copy_tensor(id);
    if (const auto copy = copies_.find(id); copy != copies_.end()) return copy->second;
    const int producer = layout_.producers[id];
    const bool in_memory =
        producer < 0 || layout_.computed[producer] || (layout_.placed[producer] && sequence_.last_source[id] < begin_);
    if (!in_memory) return copy_op(graph_.ops[producer]);
    group_.graph.inputs.push_back(copy_tensor(id));
    return copies_[id] = group_.graph.inputs.back();
  }

  const Graph& graph_;
  const Layout& layout_;
  const Sequence& sequence_;
  int begin_;
  FusionGroup group_;
  std::map<TensorId, TensorId> copies_;
};

bool all_ops_feed_the_last(const Graph& graph) {
  std::vector<bool> read(graph.tensors.size());
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) read[id] = true;
  }
  return std::all_of(graph.ops.begin(), graph.ops.end() - 1, [&](const Op& op) { return read[op.output]; });
}

// Writes numbers so that different structures give different text.
class Describer {
 public:
  std::string text;

  template <typename First, typename Second, typename... Rest>
  void add(const First& first, const Second& second, const Rest&... rest) {
    add(first);
    add(second, rest...);
  }
  template <typename T>
  void add(const std::vector<T>& items) {
    text += '[';
    for (const T& item : items) add(item);
    text += ']';
  }
  template <typename T>
  void add(const T& number) {
    text += std::to_string(static_cast<int64_t>(number)) + ' ';
  }
  void add(const WindowAxis& a) { add(a.size, a.stride, a.dilation, a.pad_before, a.pad_after); }
  void add(const Embedding& e) { add(e.run, e.stride, e.offset); }
  void add(const Sampling& s) { add(s.interpolation, s.align_corners, s.half_pixel_centers); }
  void add(const op::ScoreStep& step) { add(step.function, step.arguments); }
  void add(const Graph& inner) { text += to_string(inner); }
  void add(double number) { add(std::bit_cast<int64_t>(number)); }
  void add(const StorageLocation& location) {
    add(location.embeddings, location.element, location.image ? location.image->format.storage : Storage::kBuffer);
  }
};

}  // namespace

std::optional<double> FusionGroup::scalar(TensorId id) const {
  const Tensor& tensor = graph.tensors[id];
  if (!tensor.constant || element_count(tensor.shape) != 1) return std::nullopt;
  if (is_float(tensor.type)) return tensor.constant->as<float>()[0];
  const auto value = static_cast<double>(to_integers(tensor.type, *tensor.constant)[0]);
  return std::abs(value) < 0x1p53 ? std::optional(value) : std::nullopt;
}

std::vector<TensorId> FusionGroup::shared_constants() const {
  std::vector<TensorId> shared;
  for (TensorId id = 0; id < static_cast<TensorId>(locations.size()); ++id) {
    if (locations[id].is_shared) shared.push_back(id);
  }
  return shared;
}

std::optional<FusionGroup> extract_group(const Graph& graph, const Layout& layout, const Sequence& sequence, int begin,
                                         int end) {
  const auto is_isolated = [&](int op) { return layout.isolated.contains(graph.ops[op].output); };
  if (end - begin > 1 && std::any_of(sequence.ops.begin() + begin, sequence.ops.begin() + end, is_isolated))
    return std::nullopt;
  FusionGroup group = Extractor(graph, layout, sequence, begin).extract(end);
  if (!all_ops_feed_the_last(group.graph)) return std::nullopt;
  if (std::ssize(group.graph.inputs) + std::ssize(group.graph.outputs) > kMaxBuffers) return std::nullopt;
  return group;
}

std::vector<Origin> origins_of(const FusionGroup& group) {
  std::map<int, Origin> by_index;
  for (const Op& op : group.graph.ops) {
    if (op.origin.index >= 0) by_index.emplace(op.origin.index, op.origin);
  }
  std::vector<Origin> origins;
  origins.reserve(by_index.size());
  for (const auto& [index, origin] : by_index) origins.push_back(origin);
  return origins;
}

std::string structure(const FusionGroup& group) {
  const Graph& graph = group.graph;
  Describer out;
  out.add(group.stores_fp16, group.computes_fp16, graph.inputs, graph.outputs);
  for (TensorId id = 0; id < static_cast<TensorId>(graph.tensors.size()); ++id) {
    out.add(graph.shape(id), graph.tensors[id].type, group.ranges[id], graph.is_constant(id));
    if (group.locations[id].is_shared) out.text += name(group.locations[id].element);
    if (group.locations[id].in_place) out.text += "in place";
    if (group.scalar(id)) out.text += "scalar";
  }
  for (const auto* ids : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *ids) out.add(group.locations[id]);
  }
  for (const Op& op : graph.ops) {
    out.add(op.inputs, op.output, op.attributes.index());
    const auto add_attribute = [&](const char* /*key*/, const auto& value) { out.add(value); };
    std::visit([&](const auto& attributes) { attributes.visit_attributes(add_attribute); }, op.attributes);
  }
  return out.text;
}

std::string signature(const FusionGroup& group) {
  Describer out{structure(group)};
  for (TensorId id = 0; id < static_cast<TensorId>(group.graph.tensors.size()); ++id) {
    if (const std::optional<double> scalar = group.scalar(id)) out.add(*scalar);
  }
  return out.text;
}

double count_flops(const FusionGroup& group) {
  const Graph& graph = group.graph;
  double flops = 0;
  for (const Op& op : graph.ops) {
    if (is_view(op)) continue;
    const auto inputs = static_cast<double>(element_count(graph.shape(op.inputs[0])));
    const auto outputs = static_cast<double>(element_count(graph.shape(op.output)));
    const Shape& right = graph.shape(op.inputs.back());
    if (op.as<op::MatMul>() != nullptr) {
      flops += 2 * outputs * static_cast<double>(graph.shape(op.inputs[0]).back());
    } else if (is_contraction(op)) {
      const bool transposed = op.as<op::TransposedConv>() != nullptr;
      flops += 2 * static_cast<double>(element_count(right)) *
               (transposed ? inputs / static_cast<double>(right.back()) : outputs / static_cast<double>(right.front()));
    } else if (const op::Attention* attention = attention_of(op)) {
      const Shape& keys = graph.shape(op.inputs[1]);
      const int64_t value_width = graph.shape(op.inputs[2]).end()[attention->transpose_values ? -2 : -1];
      const Shape& result = graph.shape(op.output);
      const int64_t queries = element_count({result.begin(), result.begin() + std::ssize(keys) - 1});
      const int64_t widths = graph.shape(op.inputs[0]).back() + value_width;
      flops += 2 * static_cast<double>(queries * widths) *
               static_cast<double>(keys.end()[attention->transpose_keys ? -2 : -1]);
    } else if (const auto* recurrence = op.as<op::Recurrence>()) {
      const Shape& sequence = graph.shape(op.inputs[0]);
      flops += static_cast<double>(sequence[0] * sequence[1]) * count_flops({.graph = *recurrence->cell});
    } else {
      flops += std::max(inputs, outputs);
    }
  }
  return flops;
}

double count_activation_bytes(const FusionGroup& group) {
  int64_t bytes = 0;
  for (const auto* ids : {&group.graph.inputs, &group.graph.outputs}) {
    for (const TensorId id : *ids)
      bytes += element_count(group.graph.shape(id)) * byte_size(group.locations[id].element);
  }
  return static_cast<double>(bytes);
}

}  // namespace litefuse::compiler

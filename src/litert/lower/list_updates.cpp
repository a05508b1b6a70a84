#include "litert/lower/list_updates.h"

#include <algorithm>

#include "base/error.h"
#include "litert/model/constants.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

class Matcher {
 public:
  explicit Matcher(model::Subgraph& subgraph)
      : subgraph_(subgraph), producers_(subgraph.tensors.size()), readers_(subgraph.tensors.size()) {
    for (model::Op& op : subgraph.ops) {
      for (const int tensor : op.outputs) producers_[tensor] = &op;
      for (const int tensor : op.inputs) {
        if (tensor != model::kAbsent) ++readers_[tensor];
      }
    }
    for (const int tensor : subgraph.outputs) ++readers_[tensor];
  }

  void rewrite(model::Op& join) const {
    if (!is(&join, "CONCATENATION", 3) || join.options.axis != 0 || join.options.activation != model::kNone) return;
    model::Op* before = made_by(join.inputs[0], "SLICE", 3);
    model::Op* after = made_by(join.inputs[2], "SLICE", 3);
    if (before == nullptr || after == nullptr || readers_[join.inputs[0]] > 1 || readers_[join.inputs[2]] > 1) return;
    const int list = before->inputs[0];
    const model::Tensor& item = subgraph_.tensors[join.inputs[1]];
    if (after->inputs[0] != list || item.shape_signature.empty() || item.shape_signature[0] != 1) return;
    if (is_quantized(item) || is_quantized(subgraph_.tensors[join.outputs[0]])) return;
    if (!holds_only(before->inputs[1], 0) || !holds_only(after->inputs[2], -1)) return;
    const int position = first_entry(before->inputs[2], -1);
    const model::Op* next = made_by(first_entry(after->inputs[1], 0), "ADD", 2);
    if (next == nullptr || next->inputs[0] != position || !holds_only(next->inputs[1], 1)) return;
    if (next->options.activation != model::kNone) return;

    join.inputs = {list, join.inputs[1], position};
    join.options.replaces_item = 1;
    for (model::Op* slice : {before, after}) *slice = {.name = slice->name, .is_absorbed = true};
  }

 private:
  // A variable could change between two of the ops.
  bool is(const model::Op* op, std::string_view name, size_t inputs) const {
    const auto is_plain = [&](int tensor) {
      return tensor != model::kAbsent && !subgraph_.tensors[tensor].is_variable;
    };
    return op != nullptr && !op->is_custom && op->name == name && op->inputs.size() == inputs &&
           op->outputs.size() == 1 && is_plain(op->outputs[0]) && std::ranges::all_of(op->inputs, is_plain);
  }

  model::Op* made_by(int tensor, std::string_view name, size_t inputs) const {
    return tensor != model::kAbsent && is(producers_[tensor], name, inputs) ? producers_[tensor] : nullptr;
  }

  bool holds_only(int index, int64_t value) const {
    const model::Tensor& tensor = subgraph_.tensors[index];
    return tensor.constant && tensor.type == ElementType::kI32 && !is_quantized(tensor) &&
           std::ranges::all_of(tensor.constant->as<int32_t>(), [&](int32_t each) { return each == value; });
  }

  // The scalar that a vector begins with, if all its other entries are `rest`. Else kAbsent.
  int first_entry(int vector, int64_t rest) const {
    const model::Op* join = made_by(vector, "CONCATENATION", 2);
    const model::Op* reshape =
        made_by(join != nullptr && holds_only(join->inputs[1], rest) ? join->inputs[0] : vector, "RESHAPE", 2);
    return reshape != nullptr && holds_only(reshape->inputs[1], 1) ? reshape->inputs[0] : model::kAbsent;
  }

  model::Subgraph& subgraph_;
  std::vector<model::Op*> producers_;
  std::vector<int> readers_;
};

}  // namespace

void find_list_updates(model::Subgraph& subgraph) {
  const Matcher matcher(subgraph);
  for (model::Op& op : subgraph.ops) matcher.rewrite(op);
}

TensorId replace_item(const Node& node) {
  const Term list = input_term(node, 0);
  const Term item = input_term(node, 1);
  const Term position = input_term(node, 2).reshape({});
  if (list.rank() == 0 || list.shape()[0] == 0 || item.shape() != list.slice(0, 0, 1).shape())
    reject("{} is no item of the list {}", to_string(item.shape()), to_string(list.shape()));
  const int64_t length = list.shape()[0];
  const Term is_negative = position < 0;
  node.builder.forbid(max(is_negative, position > length - 1).id, "an index is out of range");
  if (!position.is_constant()) {
    const Term start = position.to(ElementType::kI32).reshape({1}).pad(0, 0, list.rank() - 1);
    return node.builder.emit(op::UpdateSlice{}, {list.id, item.id, start.id});
  }
  const int64_t known = node.integer(2);
  return concatenate({list.slice(0, 0, known), item, list.slice(0, known + 1, length - known - 1)}, 0).id;
}

}  // namespace litefuse::lowering

#include "litert/lower/frame.h"

#include "base/error.h"
#include "litert/lower/packed_weights.h"
#include "litert/model/constants.h"

namespace litefuse::lowering {

ElementType type_in_graph(const model::Tensor& tensor) {
  if (tensor.kind == model::Kind::kResource) return ElementType::kI32;
  return is_compressed(tensor) ? ElementType::kF32 : tensor.type.value_or(ElementType::kF32);
}

void check_has_value(const model::Subgraph& subgraph, int tensor) {
  const model::Tensor& declared = subgraph.tensors[tensor];
  if (declared.constant || element_count(declared.shape) == 0) return;
  reject("tensor {} (\"{}\") is read, but it is no input or constant and no earlier op makes it", tensor,
         declared.name);
}

bool Frame::is_known(int tensor) const {
  const auto found = values_.find(tensor);
  return found == values_.end() || builder_.graph.is_constant(found->second);
}

TensorId Frame::real_value(int tensor) {
  const TensorId id = value(tensor);
  if (!is_quantized(subgraph().tensors[tensor]) || is_float(builder_.type(id))) return id;
  const auto [real, is_new] = dequantized_.try_emplace({tensor, id});
  if (!is_new) return real->second;
  model::Tensor folded = subgraph().tensors[tensor];
  folded.shape = builder_.shape(id);
  const Bytes stored = builder_.graph.tensors[id].constant.value_or(Bytes());
  return real->second = builder_.graph.add_constant(ElementType::kF32, folded.shape,
                                                    decompress(folded, builder_.type(id), stored));
}

TensorId Frame::stored_value(int tensor) {
  const model::Tensor& declared = subgraph().tensors[tensor];
  if (!declared.constant || !declared.type || !is_quantized(declared)) return value(tensor);
  return builder_.graph.add_constant(*declared.type, declared.shape, *declared.constant);
}

TensorId Frame::value(int tensor) {
  if (const auto found = values_.find(tensor); found != values_.end()) return found->second;
  if (const auto found = deferred_.find(tensor); found != deferred_.end())
    return values_[tensor] = value(found->second);
  check_has_value(subgraph(), tensor);
  const model::Tensor& declared = subgraph().tensors[tensor];
  Bytes bytes = declared.constant.value_or(Bytes());
  if (declared.type && is_compressed(declared)) bytes = decompress(declared, *declared.type, bytes);
  define(tensor, builder_.graph.add_constant(type_in_graph(declared), declared.shape, std::move(bytes)));
  return values_[tensor];
}

void Frame::define(int tensor, TensorId id) {
  const std::string& name = subgraph().tensors[tensor].name;
  if (deferred_.contains(tensor) || !values_.emplace(tensor, id).second)
    reject("tensor {} (\"{}\") already has a value", tensor, name);
  Tensor& value = builder_.graph.tensors[id];
  if (value.file_index >= 0) return;
  if (is_outermost_) value.file_index = tensor;
  value.name = name;
}

const model::Tensor* Frame::packed(int tensor) const {
  const auto found = deferred_.find(tensor);
  const model::Tensor& source = subgraph().tensors[found == deferred_.end() ? tensor : found->second];
  return stays_packed(source, builder_.graph.sharing) ? &source : nullptr;
}

void Frame::defer(int tensor, int weights) {
  const model::Tensor& declared = subgraph().tensors[tensor];
  if (has(tensor) || declared.constant || declared.is_variable || declared.type != ElementType::kF32 ||
      deferred_.contains(weights))
    reject("tensor {} (\"{}\") cannot take its result", tensor, declared.name);
  deferred_[tensor] = weights;
}

Shape Frame::shape_of(int tensor) {
  if (const model::Tensor* weights = packed(tensor)) return weights->shape;
  const Passed passed = pass(tensor);
  return passed.stored != nullptr ? passed.stored->shape : builder_.shape(passed.id);
}

Passed Frame::pass(int tensor) {
  if (const auto found = stored_.find(tensor); found != stored_.end()) return {.stored = found->second};
  const model::Tensor& declared = original_.tensors[tensor];
  if (declared.constant && is_compressed(declared)) return {.stored = &declared};
  return {value(tensor)};
}

void Frame::receive(int tensor, const Passed& passed) {
  const model::Tensor& declared = original_.tensors[tensor];
  if (declared.constant) reject("tensor {} (\"{}\") is a constant, but is given a value", tensor, declared.name);
  const std::optional<ElementType> type = passed.stored != nullptr ? passed.stored->type : builder_.type(passed.id);
  if (type != declared.type && type != type_in_graph(declared)) {
    reject("tensor {} (\"{}\") is declared as {}, but is given {}", tensor, declared.name, declared.type_name,
           name(type.value_or(ElementType::kF32)));
  }
  if (passed.stored == nullptr) return define(tensor, passed.id);
  if (has(tensor)) reject("tensor {} (\"{}\") already has a value", tensor, declared.name);
  if (!patched_) patched_ = original_;
  patched_->tensors[tensor] = *passed.stored;
  stored_[tensor] = passed.stored;
}

}  // namespace litefuse::lowering

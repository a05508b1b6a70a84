#include "runtime/instance.h"

#include <utility>
#include <vector>

#include "graph/infer.h"

namespace litefuse {

void State::reset_variable_tensors(const lowering::Outline& outline, int subgraph) {
  for (const lowering::Key key : outline.variable_tensors_of(subgraph)) {
    const model::Tensor& tensor = *outline.variables().at(key).tensor;
    const auto present = variables.find(key);
    if (present == variables.end()) {
      reset_variable_tensor(key, tensor, tensor.shape);
    } else if (!tensor.survives_resets) {
      reset_variable_tensor(key, tensor, present->second.operand.shape);
    }
  }
}

void State::reset_variable_tensor(lowering::Key key, const model::Tensor& tensor, Shape shape) {
  const ElementType type = tensor.type.value_or(ElementType::kF32);
  std::vector bytes(element_count(shape) * byte_size(type), lowering::reset_value(tensor));
  variables[key] = host_value({type, std::move(shape), Bytes::of(std::move(bytes))});
}

Instance::Instance(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device)
    : file(std::move(file)), outline(this->file->model), settings(std::move(settings)), device(std::move(device)) {
  this->file->blaming_file([&] { reset_variable_tensors(); });
}

void Instance::reset_variable_tensors() {
  device->found().check_process();
  constexpr int64_t kMaxBytes = int64_t{1} << 31;
  int64_t total = 0;
  for (const auto& [key, variable] : outline.variables()) {
    if (variable.tensor == nullptr) continue;
    check_shape(variable.tensor->shape);
    total += element_count(variable.tensor->shape) * byte_size(variable.tensor->type.value_or(ElementType::kF32));
    if (total > kMaxBytes) reject("its variable tensors are above the limit of 2 GiB");
  }
  for (int subgraph = 0; subgraph < std::ssize(file->model.subgraphs); ++subgraph)
    state.reset_variable_tensors(outline, subgraph);
}

}  // namespace litefuse

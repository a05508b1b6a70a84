#include "runtime/instance.h"

#include "graph/infer.h"

namespace litefuse {

namespace {

std::unique_ptr<Device> open(const FoundDevice& found) {
  found.check_process();
  return found.open ? found.open() : nullptr;
}

}  // namespace

Instance::Instance(std::shared_ptr<const ModelFile> file, Settings settings, FoundDevice found)
    : file(std::move(file)),
      outline(this->file->model),
      settings(std::move(settings)),
      found(std::move(found)),
      device(open(this->found)) {
  this->file->blaming_file([&] { reset_variable_tensors(); });
}

void Instance::reset_variable_tensors() {
  found.check_process();
  constexpr int64_t kMaxBytes = int64_t{1} << 31;
  int64_t total = 0;
  for (const auto& [key, variable] : outline.variables()) {
    if (variable.tensor == nullptr) continue;
    check_shape(variable.tensor->shape);
    total += element_count(variable.tensor->shape) * byte_size(variable.tensor->type.value_or(ElementType::kF32));
    if (total > kMaxBytes) reject("its variable tensors are above the limit of 2 GiB");
  }
  for (const auto& [key, variable] : outline.variables()) {
    if (variable.tensor == nullptr) continue;
    const model::Tensor& tensor = *variable.tensor;
    const ElementType type = tensor.type.value_or(ElementType::kF32);
    const std::vector<int64_t>& zero_points = tensor.quantization.zero_points;
    const auto zero = static_cast<std::byte>(type == ElementType::kI8 && !zero_points.empty() ? zero_points[0] : 0);
    state.variables[key] =
        host_value({type, tensor.shape, Bytes::of(std::vector(element_count(tensor.shape) * byte_size(type), zero))});
  }
}

}  // namespace litefuse

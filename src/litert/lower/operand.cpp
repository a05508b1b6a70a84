#include "litert/lower/operand.h"

#include "litert/lower/frame.h"
#include "litert/model/constants.h"

namespace litefuse::lowering {

Operand unknown_operand(ElementType type, const Shape& shape) {
  return {type, shape, element_count(shape) == 0 ? std::optional(Bytes()) : std::nullopt};
}

Operand constant_operand(const model::Subgraph& subgraph, int tensor) {
  check_has_value(subgraph, tensor);
  const model::Tensor& declared = subgraph.tensors[tensor];
  return {declared.type.value_or(ElementType::kF32), declared.shape, declared.constant.value_or(Bytes()),
          declared.constant && is_compressed(declared) ? &declared : nullptr};
}

}  // namespace litefuse::lowering

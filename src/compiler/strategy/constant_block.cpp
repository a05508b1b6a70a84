#include "compiler/strategy/constant_block.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/gemm/tf32_split.h"

namespace litefuse::compiler {

void ConstantBlock::add(PackedConstant constant, int64_t extent) {
  constexpr int64_t kCacheLineBytes = 128;
  constant.offset = bytes;
  bytes += round_up(extent, kCacheLineBytes);
  constants.push_back(std::move(constant));
}

void ConstantBlock::add_the_rest(const FusionGroup& group, const std::function<ElementType(TensorId)>& element_of) {
  for (TensorId id = 0; id < static_cast<TensorId>(group.graph.tensors.size()); ++id) {
    if (!group.graph.is_constant(id) || group.scalar(id) ||
        std::ranges::count(constants, id, &PackedConstant::tensor) > 0)
      continue;
    const Shape& shape = group.graph.shape(id);
    add({id, shape, row_major(shape), element_of(id)}, element_count(shape) * byte_size(element_of(id)));
  }
}

Packing row_major(const Shape& shape) {
  Packing packing{.origin = std::vector<int64_t>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) packing.digits.push_back({axis, 1, shape[axis]});
  return packing;
}

void pack_constant(const FusionGroup& group, const PackedConstant& constant, std::byte* memory) {
  std::byte* const start = memory + constant.offset;
  pack(group.graph.tensors[constant.tensor].constant.value_or(Bytes()), constant.shape, constant.packing,
       constant.element, start);
  if (constant.tf32_lows == 0) return;
  const auto count = static_cast<size_t>(constant.packing.element_count());
  kernels::split_tf32_rounding({reinterpret_cast<float*>(start), count},
                               {reinterpret_cast<float*>(start + constant.tf32_lows), count});
}

}  // namespace litefuse::compiler

#include "compiler/strategy/constant_block.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/gemm/tf32_split.h"

namespace litefuse::compiler {
namespace {

Bytes tf32_part(const Bytes& floats, bool low) {
  const auto produce = [floats, low](size_t offset, std::span<std::byte> out) {
    const std::span<float> wanted(reinterpret_cast<float*>(out.data()), out.size() / sizeof(float));
    std::vector<float> other(wanted.size());
    const std::span<float> highs = low ? other : wanted;
    floats.read(offset, std::as_writable_bytes(highs));
    kernels::split_tf32_rounding(highs, low ? wanted : other);
  };
  return Bytes({.name = low ? "tf32 low" : "tf32 high",
                .sources = {floats},
                .size = floats.size(),
                .unit = floats.piece_size(1),
                .produce = produce});
}

}  // namespace

void ConstantBlock::add(const FusionGroup& group, PackedConstant constant, int64_t extent) {
  constexpr int64_t kCacheLineBytes = 128;
  if (group.locations[constant.tensor].is_shared) {
    constant.shared_bytes = extent;
  } else {
    constant.offset = bytes;
    bytes += round_up(extent, kCacheLineBytes);
  }
  constants.push_back(std::move(constant));
}

void ConstantBlock::add_the_rest(const FusionGroup& group, const std::function<ElementType(TensorId)>& element_of) {
  for (TensorId id = 0; id < static_cast<TensorId>(group.graph.tensors.size()); ++id) {
    if (!group.graph.is_constant(id) || group.scalar(id) ||
        std::ranges::count(constants, id, &PackedConstant::tensor) > 0)
      continue;
    const Shape& shape = group.graph.shape(id);
    const ElementType element = group.locations[id].is_shared ? group.locations[id].element : element_of(id);
    add(group, {id, shape, row_major(shape), element}, element_count(shape) * byte_size(element));
  }
}

Packing row_major(const Shape& shape) {
  Packing packing{.origin = std::vector<int64_t>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) packing.digits.push_back({axis, 1, shape[axis]});
  return packing;
}

ConstantBlock row_major_constants(const FusionGroup& group) {
  ConstantBlock block;
  block.add_the_rest(group, [&](TensorId id) { return group.graph.tensors[id].type; });
  return block;
}

Bytes shared_contents(const FusionGroup& group, const PackedConstant& constant) {
  const auto padded = [](const Bytes& bytes, int64_t size) {
    const auto padding = static_cast<size_t>(size) - bytes.size();
    return padding == 0 ? bytes : concatenate({bytes, Bytes::of(std::vector<std::byte>(padding))});
  };
  Bytes contents = packed(group.graph.tensors[constant.tensor].constant.value_or(Bytes()), constant.shape,
                          constant.packing, constant.element);
  if (constant.tf32_lows > 0)
    contents = concatenate({padded(tf32_part(contents, false), constant.tf32_lows), tf32_part(contents, true)});
  return padded(contents, round_up(constant.shared_bytes, 16));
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

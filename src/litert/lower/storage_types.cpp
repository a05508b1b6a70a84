#include "litert/lower/storage_types.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "graph/build/random_bits.h"

namespace litefuse::lowering {
namespace {

using enum ElementType;
using model::Kind;

bool is_narrow_float(const model::Tensor& tensor) { return tensor.type == kF16 || tensor.kind == Kind::kBfloat16; }

}  // namespace

ElementType compute_type(const model::Tensor& tensor) {
  if (is_narrow_float(tensor)) return kF32;
  if (tensor.kind == Kind::kUnsigned) return tensor.type == kI16 ? kI32 : kI64;
  return tensor.type.value_or(kF32);
}

bool ignores_sign(const model::Op& op, const model::Subgraph& subgraph) {
  constexpr auto kOps = std::to_array<std::string_view>({"ADD", "BITCAST", "BITWISE_XOR", "DYNAMIC_UPDATE_SLICE",
                                                         "EQUAL", "FILL", "GATHER", "GATHER_ND", "MUL", "NOT_EQUAL",
                                                         "SELECT", "SELECT_V2", "STABLEHLO_ADD", "STABLEHLO_AND",
                                                         "STABLEHLO_MULTIPLY", "STABLEHLO_RNG_BIT_GENERATOR", "SUB"});
  if (op.name == "CAST") {
    const auto is_integer = [&](int index) {
      return index == model::kAbsent || !is_float(compute_type(subgraph.tensors[index]));
    };
    return std::ranges::all_of(op.inputs, is_integer) && std::ranges::all_of(op.outputs, is_integer);
  }
  if (op.name == "STABLEHLO_SCATTER")
    return op.options.reduce_function != model::kMinimum && op.options.reduce_function != model::kMaximum;
  return op.options.activation == model::kNone && std::ranges::count(kOps, op.name) > 0;
}

Term StorageTypes::widen(const model::Tensor& tensor, Term value) {
  const ElementType wide = compute_type(tensor);
  if (value.type() != tensor.type || value.type() == wide) return value;
  if (tensor.kind == Kind::kUnsigned) return low_bits(value.to(wide), static_cast<int>(8 * byte_size(value.type())));
  const auto [entry, is_new] = floats_.try_emplace(value.id);
  if (is_new) entry->second = (tensor.type == kF16 ? value.to(kF32) : (value.to(kI32) * 0x1p16).bits_as(kF32)).id;
  return value.with(entry->second);
}

Term StorageTypes::narrow(const model::Tensor& tensor, Term value, bool is_exact) {
  const ElementType stored = tensor.type.value_or(kF32);
  if (value.type() != compute_type(tensor) || value.type() == stored) return value;
  if (tensor.kind == Kind::kUnsigned) return value.to(stored);
  const Term rounded = is_exact ? value : value.apply(stored == kF16 ? Function::kRoundToFp16 : Function::kRoundToBf16);
  const Term narrowed = stored == kF16 ? rounded.to(kF16) : (rounded.bits_as(kI32) >> 16).to(kI16);
  floats_[narrowed.id] = rounded.id;
  return narrowed;
}

}  // namespace litefuse::lowering

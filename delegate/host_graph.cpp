#include "host_graph.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/infer.h"
#include "litert/file/read.h"
#include "litert/file/sparse.h"
#include "litert/lower/lower.h"
#include "litert/lower/structure.h"
#include "parameters.h"

namespace litefuse::delegate {
namespace {

struct HostType {
  int32_t code;
  ElementType type;
  std::string_view name = litefuse::name(type);
  model::Kind kind = model::Kind::kPlain;
  int packed_bits = 0;
};

constexpr std::array<HostType, 11> kTypes = {{{1, ElementType::kF32},
                                              {2, ElementType::kI32},
                                              {3, ElementType::kU8},
                                              {4, ElementType::kI64},
                                              {6, ElementType::kBool},
                                              {7, ElementType::kI16},
                                              {8, ElementType::kI64, "complex64", model::Kind::kComplex},
                                              {9, ElementType::kI8},
                                              {10, ElementType::kF16},
                                              {18, ElementType::kI8, "int4", model::Kind::kPlain, 4},
                                              {20, ElementType::kI8, "int2", model::Kind::kPlain, 2}}};

const HostType* find_type(const host::Tensor& tensor) {
  const auto* found = std::ranges::find(kTypes, tensor.type, &HostType::code);
  return found == kTypes.end() ? nullptr : found;
}

template <typename To, typename From>
std::vector<To> copy_of(const host::Array<From>* array) {
  return {host::elements(array).begin(), host::elements(array).end()};
}

model::Quantization read_quantization(const host::Quantization& source) {
  if (source.type == host::kNoQuantization || source.parameters == nullptr) return {};
  if (source.type != host::kAffineQuantization) reject("not affine");
  const auto& affine = *static_cast<const host::AffineQuantization*>(source.parameters);
  model::Quantization result{copy_of<float>(affine.scales), copy_of<int64_t>(affine.zero_points), affine.axis};
  if (result.zero_points.size() == 1) result.zero_points.assign(result.scales.size(), int64_t{result.zero_points[0]});
  if (result.zero_points.size() != result.scales.size()) reject("zero points and scales differ in number");
  return result;
}

model::Sparsity read_sparsity(const host::Sparsity& source) {
  model::Sparsity result{copy_of<int32_t>(source.traversal_order), copy_of<int32_t>(source.block_map)};
  for (const host::SparseDimension& axis : std::span(source.dimensions, source.dimension_count)) {
    result.dimensions.push_back(
        {axis.is_compressed != 0, axis.dense_size, copy_of<int64_t>(axis.segments), copy_of<int64_t>(axis.indices)});
  }
  return result;
}

void read_constant(const host::Tensor& source, ElementType type, model::Tensor& tensor) {
  const std::span<const std::byte> bytes(source.data, source.bytes);
  if (tensor.packed_bits > 0) {
    if (source.sparsity != nullptr) reject("sparse and packed");
    model::set_packed_constant(tensor, Bytes(nullptr, bytes));
  } else if (source.sparsity != nullptr) {
    tensor.constant = tflite::densify(read_sparsity(*source.sparsity), tensor.shape, byte_size(type), bytes);
  } else if (std::ssize(bytes) != element_count(tensor.shape) * byte_size(type)) {
    reject("of the wrong size");
  } else if (reinterpret_cast<uintptr_t>(bytes.data()) % byte_size(type) == 0) {
    tensor.constant = Bytes(nullptr, bytes);
  } else {
    tensor.constant = Bytes::of(std::vector(bytes.begin(), bytes.end()));
  }
}

// A tensor that cannot be read has no type, which leaves its ops to the host.
model::Tensor read_tensor(const host::Tensor& source) {
  model::Tensor tensor{.name = source.name == nullptr ? "" : source.name, .is_variable = source.is_variable};
  const HostType* known = find_type(source);
  tensor.type_name = known == nullptr ? fmt::format("LiteRT's type {}", source.type) : std::string(known->name);
  if (known == nullptr) return tensor;
  try {
    check_shape(shape_of(source));
    tensor.shape = tensor.shape_signature = shape_of(source);
    tensor.quantization = read_quantization(source.quantization);
    tensor.type = known->type;
    tensor.kind = known->kind;
    tensor.packed_bits = known->packed_bits;
    if (source.allocation_type == host::kReadOnlyAllocation) read_constant(source, known->type, tensor);
    if (tensor.packed_bits > 0 && !tensor.constant) reject("not constant");
  } catch (const InputError& error) {
    tensor.type.reset();
    tensor.type_name += fmt::format(" ({})", error.what());
  }
  return tensor;
}

bool touches_state(const model::Subgraph& subgraph, const model::Op& op) {
  const auto is_variable = [&](int index) { return index != model::kAbsent && subgraph.tensors[index].is_variable; };
  return std::ranges::any_of(op.inputs, is_variable) || std::ranges::any_of(op.outputs, is_variable);
}

}  // namespace

std::optional<ElementType> element_type(const host::Tensor& tensor) {
  const HostType* known = find_type(tensor);
  return known == nullptr ? std::nullopt : std::optional(known->type);
}

Shape shape_of(const host::Tensor& tensor) { return copy_of<int64_t>(tensor.dims); }

void check(host::Status status, const char* action) {
  if (status != host::Status::kOk) fail("LiteRT could not {}", action);
}

HostGraph read_graph(host::Context& context) {
  HostGraph graph;
  model::Subgraph& subgraph = graph.model.subgraphs.emplace_back();
  for (const host::Tensor& tensor : std::span(context.tensors, context.tensor_count))
    subgraph.tensors.push_back(read_tensor(tensor));
  host::Ints* plan = nullptr;
  check(context.get_execution_plan(&context, &plan), "list its ops");
  graph.nodes = copy_of<int>(plan);

  for (const int index : graph.nodes) {
    host::Node* node = nullptr;
    host::Registration* kind = nullptr;
    check(context.get_node(&context, index, &node, &kind), "describe an op");
    model::Op& op = subgraph.ops.emplace_back();
    op.is_custom = kind->builtin_code == host::kCustomOp;
    op.name = op.is_custom && kind->custom_name != nullptr ? kind->custom_name : builtin_op_name(kind->builtin_code);
    op.inputs = copy_of<int>(node->inputs);
    op.outputs = copy_of<int>(node->outputs);
    std::string& problem = graph.problems.emplace_back();
    if (std::erase(op.outputs, model::kAbsent) > 0) problem = "an output is absent";
    if (!read_parameters(*node, kind->version, op)) problem = "it is not supported";
    if (lowering::structure_of(op) != lowering::Structure::kPlain || touches_state(subgraph, op)) {
      problem = "the host keeps state, control flow and sizes that depend on data";
    }
  }
  const std::vector<std::string> found = find_op_problems(graph.model);
  for (size_t i = 0; i < found.size(); ++i) {
    if (graph.problems[i].empty()) graph.problems[i] = found[i];
  }
  return graph;
}

}  // namespace litefuse::delegate

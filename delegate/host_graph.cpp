#include "host_graph.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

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
  if (source.type == host::kBlockwiseQuantization) return {};  // It needs the other tensors; see add_block_scales.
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

void add_block_scales(const host::Quantization& source, model::Tensor& tensor, const std::vector<model::Tensor>& all) {
  if (source.type != host::kBlockwiseQuantization || source.parameters == nullptr || !tensor.type) return;
  const auto& blocks = *static_cast<const host::BlockwiseQuantization*>(source.parameters);
  const auto find = [&](int index) { return index >= 0 && index < std::ssize(all) ? &all[index] : nullptr; };
  try {
    if (find(blocks.scales) == nullptr) reject("blocks without scales");
    model::set_block_quantization(tensor, blocks.block_size, *find(blocks.scales), find(blocks.zero_points));
  } catch (const InputError& error) {
    tensor.type.reset();
    tensor.type_name += fmt::format(" ({})", error.what());
  }
}

bool touches_state(const model::Subgraph& subgraph, const model::Op& op) {
  const auto is_variable = [&](int index) { return index != model::kAbsent && subgraph.tensors[index].is_variable; };
  return std::ranges::any_of(op.inputs, is_variable) || std::ranges::any_of(op.outputs, is_variable);
}

// The one tensor among `candidates` that has the type and the shape of `wanted`, as an index into that list.
size_t only_match(const model::Tensor& wanted, const model::Subgraph& owner, const std::vector<int>& candidates) {
  const auto is_alike = [&](int index) {
    return index != model::kAbsent && owner.tensors[index].type_name == wanted.type_name &&
           owner.tensors[index].shape == wanted.shape;
  };
  const auto first = std::ranges::find_if(candidates, is_alike);
  const auto is_rival = [&](int index) { return index != *first && is_alike(index); };
  if (first == candidates.end() || std::ranges::any_of(candidates, is_rival))
    reject("its tensors cannot be told apart by type and shape, and the host does not give their order");
  return first - candidates.begin();
}

// A delegate is not told which tensors of a subgraph are its inputs and outputs, nor in what order. It can work out
// the two sets, and match them with the composite's own tensors where that is certain.
void match_interface(const model::Subgraph& caller, const model::Op& op, const std::vector<int>& results,
                     model::Subgraph& callee) {
  std::set<int> arguments;
  for (const model::Op& inner : callee.ops) arguments.insert(inner.inputs.begin(), inner.inputs.end());
  for (const model::Op& inner : callee.ops) {
    for (const int output : inner.outputs) arguments.erase(output);
  }
  std::erase_if(arguments, [&](int index) { return index == model::kAbsent || callee.tensors[index].constant; });
  callee.inputs.assign(op.inputs.size(), model::kAbsent);
  for (const int argument : arguments) {
    int& input = callee.inputs[only_match(callee.tensors[argument], caller, op.inputs)];
    if (input != model::kAbsent) reject("it takes one tensor twice");
    input = argument;
  }
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (callee.inputs[i] != model::kAbsent) continue;
    if (op.inputs[i] == model::kAbsent) reject("an input is absent");
    // The decomposition does not read this one.
    const model::Tensor& given = caller.tensors[op.inputs[i]];
    callee.inputs[i] = static_cast<int>(callee.tensors.size());
    callee.tensors.push_back({given.name, given.type, given.type_name, given.shape, given.shape});
  }
  if (results.size() != op.outputs.size()) reject("its decomposition does not compute all its outputs");
  for (const int output : op.outputs)
    callee.outputs.push_back(results[only_match(caller.tensors[output], callee, results)]);
}

int copy_subgraph(const model::Model& from, int index, model::Model& to) {
  model::Subgraph copy = from.subgraphs[index];
  copy_decompositions(from, copy, to);
  to.subgraphs.push_back(std::move(copy));
  return static_cast<int>(to.subgraphs.size()) - 1;
}

HostGraph read_subgraph(host::Context& context, int depth);

// Adds the decomposition to `model`, and gives its index there.
int read_decomposition(host::Context& context, const host::Node& node, const model::Op& op, int depth,
                       const model::Subgraph& caller, model::Model& model) {
  constexpr int kMaxDepth = 2;  // Each level multiplies the work.
  if (node.builtin_data == nullptr || depth == kMaxDepth) reject("it lies too deep within other composites");
  const int index = reinterpret_cast<const host::CompositeParameters*>(node.builtin_data)->subgraph;
  host::Context* inner = nullptr;
  if (context.acquire_subgraph(&context, index, &inner) != host::Status::kOk) reject("it has no decomposition");
  const auto release = [&](host::Context* /*acquired*/) { context.release_subgraph(&context, index); };
  const std::unique_ptr<host::Context, decltype(release)> lease(inner, release);

  HostGraph callee = read_subgraph(*inner, depth + 1);
  for (size_t i = 0; i < callee.problems.size(); ++i) {
    if (!callee.problems[i].empty())
      reject("its decomposition has {}: {}", callee.subgraph().ops[i].name, callee.problems[i]);
  }
  match_interface(caller, op, outputs_of(*inner, callee.nodes), callee.model.subgraphs[0]);
  return copy_subgraph(callee.model, 0, model);
}

HostGraph read_subgraph(host::Context& context, int depth) {
  HostGraph graph;
  graph.model.subgraphs.emplace_back();
  model::Subgraph subgraph;
  for (const host::Tensor& tensor : std::span(context.tensors, context.tensor_count))
    subgraph.tensors.push_back(read_tensor(tensor));
  for (size_t i = 0; i < context.tensor_count; ++i)
    add_block_scales(context.tensors[i].quantization, subgraph.tensors[i], subgraph.tensors);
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
    if (lowering::structure_of(op) == lowering::Structure::kComposite && !touches_state(subgraph, op)) {
      try {
        op.options.decomposition_subgraph = read_decomposition(context, *node, op, depth, subgraph, graph.model);
      } catch (const InputError& error) {
        problem = error.what();
      }
      continue;
    }
    if (!read_parameters(*node, kind->version, op)) problem = "it is not supported";
    if (lowering::structure_of(op) != lowering::Structure::kPlain || touches_state(subgraph, op)) {
      problem = "the host keeps state, control flow and sizes that depend on data";
    }
  }
  graph.model.subgraphs[0] = std::move(subgraph);
  const std::vector<std::string> found = find_op_problems(graph.model);
  for (size_t i = 0; i < found.size(); ++i) {
    if (graph.problems[i].empty()) graph.problems[i] = found[i];
  }
  return graph;
}

}  // namespace

void copy_decompositions(const model::Model& from, model::Subgraph& caller, model::Model& to) {
  for (model::Op& op : caller.ops) {
    if (lowering::structure_of(op) == lowering::Structure::kComposite)
      op.options.decomposition_subgraph = copy_subgraph(from, op.options.decomposition_subgraph, to);
  }
}

std::span<const host::Partition> preview(host::Context& context, const std::vector<int>& nodes) {
  host::Partition* partitions = nullptr;
  int count = 0;
  check(context.preview_partitions(&context, host::make_ints(nodes).get(), &partitions, &count), "partition its ops");
  return {partitions, static_cast<size_t>(count)};
}

// The host does not list its outputs, but they are those of a partition that has every op.
std::vector<int> outputs_of(host::Context& context, const std::vector<int>& all_nodes) {
  std::vector<int> outputs;
  for (const host::Partition& all : preview(context, all_nodes))
    outputs.insert(outputs.end(), host::elements(all.outputs).begin(), host::elements(all.outputs).end());
  return outputs;
}

std::optional<ElementType> element_type(const host::Tensor& tensor) {
  const HostType* known = find_type(tensor);
  return known == nullptr ? std::nullopt : std::optional(known->type);
}

Shape shape_of(const host::Tensor& tensor) { return copy_of<int64_t>(tensor.dims); }

void check(host::Status status, const char* action) {
  if (status != host::Status::kOk) fail("LiteRT could not {}", action);
}

HostGraph read_graph(host::Context& context) { return read_subgraph(context, 0); }

}  // namespace litefuse::delegate

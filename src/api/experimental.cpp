#include "litefuse/experimental.h"

#include <algorithm>

#include "base/error.h"
#include "graph/infer.h"
#include "graph/names.h"
#include "reference/reference.h"
#include "runtime/devices.h"
#include "runtime/exec/replanning.h"
#include "runtime/settings.h"

namespace litefuse::experimental {
namespace {

std::vector<litefuse::WindowAxis> convert(const Window& window) {
  std::vector<litefuse::WindowAxis> axes;
  for (const WindowAxis& a : window) axes.push_back({a.size, a.stride, a.dilation, a.pad_before, a.pad_after});
  return axes;
}

Bytes bytes_of(const Shape& shape, const std::vector<float>& values) {
  check_shape(shape);
  if (element_count(shape) != std::ssize(values))
    reject("{} values do not fill the shape {}", values.size(), to_string(shape));
  return Bytes::of(values);
}

Reduction parse_reduction(const std::string& text) {
  return static_cast<Reduction>(find_choice("reduction", text, reduction_names()));
}

template <typename Element>
std::vector<double> values_of(const Bytes& bytes) {
  return {bytes.as<Element>().begin(), bytes.as<Element>().end()};
}

Array to_array(const litefuse::Tensor& tensor, const Bytes& bytes) {
  if (tensor.type == ElementType::kBool) return {DataType::kBool, tensor.shape, values_of<uint8_t>(bytes)};
  if (tensor.type == ElementType::kI32) return {DataType::kInt32, tensor.shape, values_of<int32_t>(bytes)};
  return {DataType::kFloat32, tensor.shape, values_of<float>(bytes)};
}

std::vector<Bytes> run_once(Executable& executable, const Graph& graph, const std::vector<Bytes>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) executable.write_input(i, inputs[i].as<std::byte>());
  executable.run();
  std::vector<Bytes> outputs;
  for (const TensorId id : graph.outputs) {
    std::vector<std::byte> bytes(element_count(graph.shape(id)) * byte_size(graph.tensors[id].type));
    executable.read_output(outputs.size(), bytes);
    outputs.push_back(Bytes::of(std::move(bytes)));
  }
  return outputs;
}

void check_variant(const Program& program, Variant variant, const Target& target) {
  const auto has_it = [&](const Dispatch& dispatch) { return std::ranges::count(dispatch.variants, variant) > 0; };
  if (std::ranges::none_of(program.dispatches, has_it)) {
    reject("no op of this graph can take the variant {} on {}, in this precision", name(variant), target.name);
  }
}

}  // namespace

struct GraphBuilder::State {
  Graph graph;
  std::vector<Bytes> inputs;

  std::vector<TensorId> ids(const std::vector<Tensor>& tensors) const {
    std::vector<TensorId> result;
    for (const Tensor tensor : tensors) {
      if (tensor.id < 0 || tensor.id >= std::ssize(graph.tensors)) reject("a tensor is not from this builder");
      result.push_back(tensor.id);
    }
    return result;
  }

  Tensor add(const op::Attributes& attributes, const std::vector<Tensor>& operands) {
    const bool takes_indices = std::holds_alternative<op::Unpool>(attributes);
    const std::vector<TensorId> inputs = ids(operands);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_index = takes_indices && i == 1;
      if (!is_float(graph.tensors[inputs[i]].type) && !is_index) reject("only unpool takes values that are not floats");
    }
    return {graph.add_op(attributes, inputs, {static_cast<int>(graph.ops.size()), name(attributes)})};
  }
};

GraphBuilder::GraphBuilder() : state_(std::make_unique<State>()) {}
GraphBuilder::GraphBuilder(GraphBuilder&&) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&&) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

Tensor GraphBuilder::input(const Shape& shape, const std::vector<float>& values) {
  state_->inputs.push_back(bytes_of(shape, values));
  return {state_->graph.add_input(ElementType::kF32, shape)};
}

Tensor GraphBuilder::constant(const Shape& shape, const std::vector<float>& values) {
  return {state_->graph.add_constant(ElementType::kF32, shape, bytes_of(shape, values))};
}

Tensor GraphBuilder::elementwise(const std::string& function, const std::vector<Tensor>& inputs) {
  return state_->add(op::Elementwise{static_cast<Function>(find_choice("function", function, function_names()))},
                     inputs);
}

Tensor GraphBuilder::conv(Tensor image, Tensor filter, const Window& window, int64_t groups) {
  return state_->add(op::Conv{convert(window), groups}, {image, filter});
}

Tensor GraphBuilder::transposed_conv(Tensor image, Tensor filter, const Window& window, const Shape& output_size) {
  return state_->add(op::TransposedConv{convert(window), output_size}, {image, filter});
}

Tensor GraphBuilder::matmul(Tensor left, Tensor right, bool transpose_right) {
  return state_->add(op::MatMul{transpose_right}, {left, right});
}

Tensor GraphBuilder::pool(const std::string& reduction, Tensor image, const Window& window) {
  return state_->add(op::Pool{parse_reduction(reduction), convert(window)}, {image});
}

Tensor GraphBuilder::reduce(const std::string& reduction, Tensor x, const std::vector<int64_t>& axes) {
  return state_->add(op::Reduce{parse_reduction(reduction), axes}, {x});
}

Tensor GraphBuilder::pool_indices(Tensor image, const Window& window, DataType type) {
  if (type != DataType::kFloat32 && type != DataType::kInt32) reject("indices are float32 or int32");
  return state_->add(op::PoolIndex{convert(window), type == DataType::kInt32 ? ElementType::kI32 : ElementType::kF32},
                     {image});
}

Tensor GraphBuilder::unpool(Tensor values, Tensor indices, const Window& window, const Shape& output_size) {
  return state_->add(op::Unpool{convert(window), output_size}, {values, indices});
}

Tensor GraphBuilder::resize(Tensor image, const Shape& size, bool nearest, bool align_corners,
                            bool half_pixel_centers) {
  const Sampling sampling{nearest ? Interpolation::kNearest : Interpolation::kBilinear, align_corners,
                          half_pixel_centers};
  return state_->add(op::Resize{sampling, size}, {image});
}

Tensor GraphBuilder::reshape(Tensor x, const Shape& shape) { return state_->add(op::Reshape{shape}, {x}); }

Tensor GraphBuilder::transpose(Tensor x, const std::vector<int64_t>& order) {
  return state_->add(op::Transpose{order}, {x});
}

Tensor GraphBuilder::slice(Tensor x, const std::vector<int64_t>& start, const std::vector<int64_t>& step,
                           const Shape& shape) {
  return state_->add(op::Slice{start, step, shape}, {x});
}

Tensor GraphBuilder::pad(Tensor x, const std::vector<int64_t>& before, const std::vector<int64_t>& after, float value) {
  return state_->add(op::Pad{before, after, value}, {x});
}

Tensor GraphBuilder::broadcast(Tensor x, const Shape& shape) { return state_->add(op::Broadcast{shape}, {x}); }

Tensor GraphBuilder::concat(const std::vector<Tensor>& parts, int64_t axis) {
  return state_->add(op::Concat{axis}, parts);
}

Result GraphBuilder::run(const std::vector<Tensor>& outputs, const Options& options, const std::string& variant) const {
  if (options.batch != 1) reject("a built graph takes no batch; give its tensors one");
  if (!options.tune.empty() && options.tune != name(Tune::kNone)) reject("a built graph is not tuned");
  Graph graph = state_->graph;
  graph.outputs = state_->ids(outputs);
  Settings settings = resolve(options);
  settings.compile.variant = parse_choice<Variant>("variant", variant, kVariantNames);
  settings.compile.stores_io_too = settings.compile.storage.has_value();
  const FoundDevice found = choose_device(settings.backend, settings.device);
  found.check_process();
  const std::unique_ptr<Device> device = found.open ? found.open() : nullptr;

  Result result;
  std::vector<Bytes> values;
  if (device) {
    auto [program, executable] =
        plan_and_load(*device, [&] { return compile(graph, device->target(), settings.compile); });
    if (settings.compile.variant) check_variant(program, *settings.compile.variant, device->target());
    for (const Dispatch& dispatch : program.dispatches) result.kernels.push_back(dispatch.variant);
    values = run_once(*executable, graph, state_->inputs);
  } else {
    if (settings.compile.variant) reject("the reference has no variants");
    check_reference_storage(settings);
    values = reference::run(graph, state_->inputs);
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    result.outputs.push_back(to_array(graph.tensors[graph.outputs[i]], values[i]));
  return result;
}

}  // namespace litefuse::experimental

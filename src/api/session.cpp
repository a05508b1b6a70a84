#include <algorithm>
#include <array>
#include <utility>

#include "api/access.h"
#include "api/front_ends.h"

namespace litefuse {
namespace {

// In the order of DataType.
constexpr std::array kElementTypes = {ElementType::kF32, ElementType::kF16, ElementType::kI64, ElementType::kI32,
                                      ElementType::kI16, ElementType::kI8,  ElementType::kU8,  ElementType::kBool,
                                      ElementType::kI64, ElementType::kI16, ElementType::kI16, ElementType::kI32,
                                      ElementType::kI64};

DataType public_type(ElementType type, model::Kind kind) {
  if (kind == model::Kind::kComplex) return DataType::kComplex64;
  if (kind == model::Kind::kBfloat16) return DataType::kBfloat16;
  if (kind == model::Kind::kUnsigned) {
    if (type == ElementType::kI16) return DataType::kUint16;
    return type == ElementType::kI32 ? DataType::kUint32 : DataType::kUint64;
  }
  const auto* found = std::ranges::find(kElementTypes, type);
  ensure(found != kElementTypes.end(), "unknown element type");
  return static_cast<DataType>(found - kElementTypes.begin());
}

std::unique_ptr<Engine> make_engine(const DeviceContext& context, const Model& model, const Options& options) {
  return std::make_unique<Engine>(ApiAccess::file(model), resolve(options), ApiAccess::device(context));
}

std::shared_ptr<CallerBuffer> held_by(const std::optional<TensorBuffer>& buffer) {
  return buffer ? ApiAccess::buffer(*buffer) : nullptr;
}

}  // namespace

ElementType element_type(DataType type) { return kElementTypes.at(static_cast<size_t>(type)); }

std::vector<TensorInfo> describe(const Engine& engine, const std::vector<IoTensor>& tensors) {
  std::vector<TensorInfo> infos;
  infos.reserve(tensors.size());
  for (const IoTensor& io : tensors) {
    const model::Tensor& tensor = engine.subgraph().tensors[io.tensor];
    infos.push_back({.name = io.key,
                     .type = public_type(io.type, tensor.kind),
                     .shape = io.shape,
                     .bytes = io.bytes(),
                     .tensor = io.tensor});
    if (tensor.quantization.scales.size() != 1) continue;
    infos.back().scale = tensor.quantization.scales[0];
    infos.back().zero_point = tensor.quantization.zero_points.at(0);
  }
  return infos;
}

bool TensorInfo::accepts(std::span<const int64_t> wanted) const {
  if (std::ranges::equal(wanted, shape)) return true;
  if (wanted.size() != shape.size() || wanted.size() != shape_signature.size()) return false;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    const int64_t declared = shape_signature[axis];
    if (declared != -1 && wanted[axis] != declared && wanted[axis] != shape[axis]) return false;
  }
  return true;
}

Session::Session(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Session::Session(const Model& model, const Options& options) : Session(DeviceContext(options), model, options) {}

Session::Session(const Model& model, const Options& options, const std::vector<Shape>& input_shapes)
    : engine_(make_engine(DeviceContext(options), model, options)) {
  resize_inputs(input_shapes);
}

Session::Session(const DeviceContext& context, const Model& model, const Options& options)
    : engine_(make_engine(context, model, options)) {
  prepare();
}

Session Session::deferred(const DeviceContext& context, const Model& model, const Options& options) {
  return Session(make_engine(context, model, options));
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session Session::signature(const std::string& key) const {
  Session session = deferred_signature(key);
  session.prepare();
  return session;
}

Session Session::deferred_signature(const std::string& key) const {
  std::string known;
  for (const model::Signature& signature : engine_->file().model.signatures) {
    if (signature.key == key) return deferred_subgraph(signature.subgraph);
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", signature.key);
  }
  reject("there is no signature \"{}\"; the model has {}", key, known.empty() ? "none" : known);
}

Session Session::deferred_subgraph(int subgraph) const {
  const int count = model().subgraph_count();
  if (subgraph < 0 || subgraph >= count) reject("there is no subgraph {}: the model has {}", subgraph, count);
  return Session(std::make_unique<Engine>(engine_->sibling(subgraph)));
}

Model Session::model() const { return ApiAccess::model(engine_->shared_file()); }
int Session::subgraph() const { return engine_->subgraph_index(); }
DeviceContext Session::context() const { return ApiAccess::context(engine_->open_device()); }
DeviceInfo Session::device() const { return describe(engine_->device()); }
std::string Session::precision() const { return std::string(name(engine_->precision())); }

std::vector<TensorInfo> Session::inputs() const {
  std::vector<TensorInfo> infos = describe(*engine_, engine_->inputs());
  for (size_t i = 0; i < infos.size(); ++i) infos[i].shape_signature = engine_->input_signature(i);
  return infos;
}

std::vector<TensorInfo> Session::outputs() const { return describe(*engine_, engine_->outputs()); }
bool Session::has_fixed_shapes() const { return engine_->plan().has_fixed_shapes(); }

void Session::resize_inputs(const std::vector<Shape>& shapes) { engine_->resize_inputs(shapes); }
void Session::resize_input(size_t index, const Shape& shape) { engine_->resize_input(index, shape); }
void Session::prepare() { engine_->prepare(); }
bool Session::is_prepared() const { return engine_->is_prepared(); }

void Session::set_input(size_t index, std::span<const std::byte> data) { engine_->write_input(index, data); }
void Session::run() { engine_->run(); }
void Session::get_output(size_t index, std::span<std::byte> data) { engine_->read_output(index, data); }
std::shared_ptr<std::byte> Session::take_output(size_t index) { return engine_->take_output(index); }

void Session::bind_input(size_t index, const std::optional<TensorBuffer>& buffer) {
  engine_->bind_input(index, held_by(buffer));
}

void Session::bind_output(size_t index, const std::optional<TensorBuffer>& buffer) {
  engine_->bind_output(index, held_by(buffer));
}

void Session::start() { engine_->run(RunMode::kQueue); }
void Session::wait() { engine_->wait(); }

void Session::keep_tensors(const std::vector<int>& tensors) { engine_->keep_tensors(tensors); }
bool Session::is_kept(int tensor) const { return engine_->is_kept(tensor); }

Shape Session::tensor_shape(int tensor) const {
  const std::optional<Shape> shape = engine_->tensor_shape(tensor);
  return shape ? *shape : model().tensor(subgraph(), tensor).shape;
}

TensorValue Session::read_tensor(int tensor) {
  const HostTensor value = engine_->read_tensor(tensor);
  return {value.shape, {value.bytes.data(), value.bytes.data() + value.bytes.size()}};
}

void Session::write_variable(int tensor, std::span<const std::byte> data) { engine_->write_variable(tensor, data); }
void Session::resize_variable(int tensor, const std::vector<int64_t>& shape) {
  engine_->resize_variable(tensor, shape);
}

void Session::reset_all_variables() { engine_->reset_all_variables(); }
void Session::reset_state() { engine_->reset_state(); }

}  // namespace litefuse

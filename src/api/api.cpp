#include "litefuse/litefuse.h"
#include "runtime/engine.h"

namespace litefuse {
namespace {

DataType public_type(ElementType type) {
  switch (type) {
    case ElementType::kF32: return DataType::kFloat32;
    case ElementType::kF16: return DataType::kFloat16;
    case ElementType::kI64: return DataType::kInt64;
    case ElementType::kI32: return DataType::kInt32;
    case ElementType::kI16: return DataType::kInt16;
    case ElementType::kI8: return DataType::kInt8;
    case ElementType::kU8: return DataType::kUint8;
    case ElementType::kBool: return DataType::kBool;
  }
  internal_error("unknown element type");
}

std::vector<TensorInfo> describe(const Engine& engine, const std::vector<IoTensor>& ports) {
  std::vector<TensorInfo> infos;
  infos.reserve(ports.size());
  for (const IoTensor& port : ports) {
    const model::Tensor& tensor = engine.subgraph().tensors[port.tensor];
    const DataType type = tensor.kind == model::Kind::kComplex ? DataType::kComplex64 : public_type(port.type);
    infos.push_back({port.key, type, port.shape, port.bytes()});
    if (tensor.quantization.scales.size() != 1) continue;
    infos.back().scale = tensor.quantization.scales[0];
    infos.back().zero_point = tensor.quantization.zero_points.at(0);
  }
  return infos;
}

DeviceInfo describe(const FoundDevice& device) { return {device.backend, device.index, device.name, device.is_gpu}; }

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  for (const FoundDevice& device : all_devices()) infos.push_back(describe(device));
  return infos;
}

Model::Model(std::shared_ptr<const ModelFile> file) : file_(std::move(file)) {}
Model Model::from_file(const std::string& path) { return Model(load_model_file(path)); }
Model Model::from_bytes(std::span<const std::byte> bytes) { return Model(load_model_bytes(bytes)); }

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> keys;
  keys.reserve(file_->model.signatures.size());
  for (const model::Signature& signature : file_->model.signatures) keys.push_back(signature.key);
  return keys;
}

Session::Session(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) { engine_->prepare(); }

Session::Session(const Model& model, const Options& options)
    : Session(std::make_unique<Engine>(model.file_, resolve(options))) {}

Session::Session(const Model& model, const Options& options, const std::vector<Shape>& input_shapes)
    : engine_(std::make_unique<Engine>(model.file_, resolve(options))) {
  resize_inputs(input_shapes);
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session Session::signature(const std::string& key) const {
  std::string known;
  for (const model::Signature& signature : engine_->file().model.signatures) {
    if (signature.key == key) return Session(std::make_unique<Engine>(engine_->sibling(signature.subgraph)));
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", signature.key);
  }
  reject("there is no signature \"{}\"; the model has {}", key, known.empty() ? "none" : known);
}

DeviceInfo Session::device() const { return describe(engine_->device()); }
std::vector<TensorInfo> Session::inputs() const { return describe(*engine_, engine_->inputs()); }
std::vector<TensorInfo> Session::outputs() const { return describe(*engine_, engine_->outputs()); }

void Session::resize_inputs(const std::vector<Shape>& shapes) { engine_->resize_inputs(shapes); }
void Session::set_input(size_t index, std::span<const std::byte> data) { engine_->write_input(index, data); }
void Session::run() { engine_->run(); }
void Session::get_output(size_t index, std::span<std::byte> data) { engine_->read_output(index, data); }
void Session::reset_all_variables() { engine_->reset_all_variables(); }
void Session::reset_state() { engine_->reset_state(); }

}  // namespace litefuse

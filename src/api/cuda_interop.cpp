#include "api/access.h"
#include "device/interop.h"
#include "litefuse/cuda.h"

namespace litefuse::cuda_interop {
namespace {

Interop& interop_of(const OpenDevice& device) {
  auto* interop = dynamic_cast<Interop*>(device.device());
  if (interop == nullptr)
    reject("a CUDA tensor needs the cuda back end, but this is {}; copy it to the host", device.found().backend);
  device.found().check_process();
  return *interop;
}

std::shared_ptr<void> copy_out(const OpenDevice& device, Interop& interop, const Value& value) {
  const size_t bytes = value.operand.bytes();
  if (value.on_device) return interop.copy_out(*value.on_device->buffer, bytes);
  const std::shared_ptr<Buffer> uploaded = device.allocate(bytes, BufferUse::kResident);
  uploaded->write(value.fetch().as<std::byte>());
  return interop.copy_out(*uploaded, bytes);
}

}  // namespace

int ordinal(const DeviceContext& context) { return interop_of(*ApiAccess::device(context)).ordinal(); }
uintptr_t stream(const DeviceContext& context) { return interop_of(*ApiAccess::device(context)).stream(); }

void* address(const TensorBuffer& buffer) {
  const CallerBuffer& held = *ApiAccess::buffer(buffer);
  if (held.is_pinned()) reject("a pinned buffer has no address on the device; take its host memory");
  return interop_of(*held.device()).address(*held.slot()->buffer);
}

std::vector<std::shared_ptr<void>> run(Session& session, std::span<const void* const> inputs,
                                       std::optional<uintptr_t> stream) {
  Engine& engine = ApiAccess::engine(session);
  const OpenDevice& device = *engine.open_device();
  Interop& interop = interop_of(device);
  if (inputs.size() != engine.inputs().size())
    reject("the model has {} inputs, but {} were given", engine.inputs().size(), inputs.size());
  if (engine.has_bindings()) reject("the session has bound buffers, so it cannot also run on other memory");

  if (stream) interop.borrow_stream(*stream);
  const auto give_back = [](Interop* borrower) { borrower->return_stream(); };
  const std::unique_ptr<Interop, decltype(give_back)> loan(&interop, give_back);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) interop.copy_in(engine.plan().input_buffer(i), inputs[i], engine.inputs()[i].bytes());
  }
  engine.run(RunMode::kQueue);
  std::vector<std::shared_ptr<void>> outputs;
  outputs.reserve(engine.outputs().size());
  for (size_t i = 0; i < engine.outputs().size(); ++i)
    outputs.push_back(copy_out(device, interop, engine.output_value(i)));
  if (!stream) device.wait();
  return outputs;
}

}  // namespace litefuse::cuda_interop

#include "device_call.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "device/interop.h"
#include "gil.h"
#include "runtime/engine.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using Foreign = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;

// An output that belongs to the caller.
struct DeviceArray {
  std::shared_ptr<void> memory;
  Shape shape;
  nb::dlpack::dtype type;
  int ordinal = 0;
};

nb::dlpack::dtype dlpack_type(const Engine& engine, const IoTensor& port) {
  const std::string_view text = engine.subgraph().tensors[port.tensor].type_name;
  Code code = Code::Int;
  if (text.starts_with("float")) code = Code::Float;
  if (text.starts_with("uint")) code = Code::UInt;
  if (text.starts_with("complex")) code = Code::Complex;
  if (text == "bool") code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(port.type)), 1};
}

std::string name(nb::dlpack::dtype type) {
  switch (static_cast<Code>(type.code)) {
    case Code::Int: return fmt::format("int{}", type.bits);
    case Code::UInt: return fmt::format("uint{}", type.bits);
    case Code::Float: return fmt::format("float{}", type.bits);
    case Code::Bfloat: return fmt::format("bfloat{}", type.bits);
    case Code::Complex: return fmt::format("complex{}", type.bits);
    case Code::Bool: return "bool";
    default: return fmt::format("DLPack's type {}", type.code);
  }
}

Interop& interop_of(const Engine& engine) {
  auto* interop = engine.target() != nullptr ? dynamic_cast<Interop*>(&engine.opened_device()) : nullptr;
  if (interop == nullptr) {
    reject("a CUDA tensor needs the cuda back end, but this is {}; copy it to the host", engine.device().backend);
  }
  return *interop;
}

bool is_dense(const Foreign& array) {
  int64_t expected = 1;
  for (size_t axis = array.ndim(); axis-- > 0; expected *= array.shape_ptr()[axis]) {
    if (array.shape(axis) > 1 && array.stride(axis) != expected) return array.size() == 0;
  }
  return true;
}

void check_input(const Engine& engine, const IoTensor& port, const Foreign& array, int ordinal) {
  const std::span<const int64_t> shape(array.shape_ptr(), array.ndim());
  if (array.dtype() != dlpack_type(engine, port) || !std::ranges::equal(shape, port.shape)) {
    reject("input \"{}\" takes {} {}, but the tensor is {} {}", port.key, name(dlpack_type(engine, port)),
           to_string(port.shape), name(array.dtype()), to_string({shape.begin(), shape.end()}));
  }
  if (array.device_id() != ordinal) {
    reject("input \"{}\" is on GPU {}, but the model is on GPU {}", port.key, array.device_id(), ordinal);
  }
  if (!is_dense(array)) reject("input \"{}\" is strided; make it contiguous", port.key);
}

void copy_in(Engine& engine, Interop& interop, size_t index, const Foreign& array) {
  if (array.nbytes() == 0) return;
  if (Buffer* buffer = engine.input_buffer(index)) return interop.copy_in(*buffer, array.data(), array.nbytes());
  std::vector<std::byte> bytes(array.nbytes());
  const auto passage = engine.opened_device().allocate(std::ssize(bytes), BufferUse::kResident);
  interop.copy_in(*passage, array.data(), bytes.size());
  passage->read(bytes);
  engine.write_input(index, bytes);
}

std::shared_ptr<void> copy_out(Engine& engine, Interop& interop, size_t index) {
  const size_t size = engine.outputs()[index].bytes();
  if (Buffer* buffer = engine.output_buffer(index)) return interop.copy_out(*buffer, size);
  std::vector<std::byte> bytes(size);
  engine.read_output(index, bytes);
  const auto passage = engine.opened_device().allocate(std::ssize(bytes) + 1, BufferUse::kResident);
  passage->write(bytes);
  return interop.copy_out(*passage, size);
}

// An empty input has been written from the host. With a stream, all is queued there, and nothing is waited for.
// Without, the inputs' producers have ordered the device's own stream, and the outputs are ready at the return.
std::vector<DeviceArray> call(Engine& engine, const std::vector<std::optional<Foreign>>& inputs,
                              std::optional<uintptr_t> stream) {
  Interop& interop = interop_of(engine);
  ensure(inputs.size() == engine.inputs().size(), "a call lacks inputs");
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& input = inputs[i]) check_input(engine, engine.inputs()[i], *input, interop.ordinal());
  }
  const ReleasedGil released;
  if (stream) interop.borrow_stream(*stream);
  const auto give_back = [](Interop* borrower) { borrower->return_stream(); };
  const std::unique_ptr<Interop, decltype(give_back)> loan(&interop, give_back);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& input = inputs[i]) copy_in(engine, interop, i, *input);
  }
  engine.start();
  std::vector<DeviceArray> outputs;
  for (size_t i = 0; i < engine.outputs().size(); ++i) {
    const IoTensor& port = engine.outputs()[i];
    outputs.push_back({copy_out(engine, interop, i), port.shape, dlpack_type(engine, port), interop.ordinal()});
  }
  if (!stream) engine.opened_device().wait();
  return outputs;
}

// Python sees it as a DLPack capsule.
nb::ndarray<> to_capsule(const DeviceArray& array) {
  using Share = std::shared_ptr<void>;
  const nb::capsule owner(new Share(array.memory), [](void* share) noexcept { delete static_cast<Share*>(share); });
  const std::vector<size_t> shape(array.shape.begin(), array.shape.end());
  return {array.memory.get(),      shape.size(), shape.data(), owner, nullptr, array.type,
          nb::device::cuda::value, array.ordinal};
}

}  // namespace

void bind_device_call(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray")
      .def_ro("ordinal", &DeviceArray::ordinal)
      .def("capsule", to_capsule, nb::rv_policy::reference);
  module.def("own_stream", [](const Engine& engine) { return interop_of(engine).stream(); });
  module.def("call_on_device", call, nb::arg("engine"), nb::arg("inputs").noconvert(), nb::arg("stream").none());
}

}  // namespace litefuse

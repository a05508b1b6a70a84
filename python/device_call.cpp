#include "device_call.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/front_ends.h"
#include "base/error.h"
#include "gil.h"
#include "litefuse/cuda.h"
#include "tensor/shape.h"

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

nb::dlpack::dtype dlpack_type(DataType type) {
  const ElementType element = element_type(type);
  Code code = is_float(element) ? Code::Float : Code::Int;
  if (type == DataType::kUint8 || type >= DataType::kUint16) code = Code::UInt;
  if (type == DataType::kBfloat16) code = Code::Bfloat;
  if (type == DataType::kComplex64) code = Code::Complex;
  if (type == DataType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(element)), 1};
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

bool is_dense(const Foreign& array) {
  int64_t expected = 1;
  for (size_t axis = array.ndim(); axis-- > 0; expected *= array.shape_ptr()[axis]) {
    if (array.shape(axis) > 1 && array.stride(axis) != expected) return array.size() == 0;
  }
  return true;
}

void check_input(const TensorInfo& info, const Foreign& array, int ordinal) {
  const std::span<const int64_t> shape(array.shape_ptr(), array.ndim());
  if (array.dtype() != dlpack_type(info.type) || !std::ranges::equal(shape, info.shape)) {
    reject("input \"{}\" takes {} {}, but the tensor is {} {}", info.name, name(dlpack_type(info.type)),
           to_string(info.shape), name(array.dtype()), to_string({shape.begin(), shape.end()}));
  }
  if (array.device_id() != ordinal) {
    reject("input \"{}\" is on GPU {}, but the model is on GPU {}", info.name, array.device_id(), ordinal);
  }
  if (!is_dense(array)) reject("input \"{}\" is strided; make it contiguous", info.name);
}

// An empty input has been written from the host.
std::vector<DeviceArray> call(Session& session, const std::vector<std::optional<Foreign>>& inputs,
                              std::optional<uintptr_t> stream) {
  const int ordinal = cuda_interop::ordinal(session.context());
  const std::vector<TensorInfo> infos = session.inputs();
  ensure(inputs.size() == infos.size(), "a call lacks inputs");
  std::vector<const void*> addresses(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Foreign>& input = inputs[i];
    if (!input) continue;
    check_input(infos[i], *input, ordinal);
    addresses[i] = input->data();
  }
  const ReleasedGil released;
  const std::vector<std::shared_ptr<void>> memory = cuda_interop::run(session, addresses, stream);
  std::vector<DeviceArray> outputs;
  outputs.reserve(memory.size());
  for (TensorInfo& info : session.outputs())
    outputs.push_back({memory[outputs.size()], std::move(info.shape), dlpack_type(info.type), ordinal});
  return outputs;
}

DeviceArray share(const DeviceContext& context, const TensorBuffer& buffer, const std::string& type, Shape shape) {
  for (auto each = DataType::kFloat32; each <= DataType::kUint64; each = DataType(static_cast<int>(each) + 1)) {
    if (name(dlpack_type(each)) != type) continue;
    const std::shared_ptr<void> memory(std::make_shared<TensorBuffer>(buffer), cuda_interop::address(buffer));
    return {memory, std::move(shape), dlpack_type(each), cuda_interop::ordinal(context)};
  }
  reject("DLPack has no type {}", type);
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
  module.def("share_buffer", share);
  module.def("own_stream", [](const Session& session) { return cuda_interop::stream(session.context()); });
  module.def("call_on_device", call, nb::arg("session"), nb::arg("inputs").noconvert(), nb::arg("stream").none());
}

}  // namespace litefuse

// The C++ API as litefuse/_subgraph.py uses it. Python holds the lock, and checks arrays' types and shapes.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "base/library.h"
#include "base/text.h"
#include "buffers.h"
#include "casts.h"
#include "device_call.h"
#include "gil.h"
#include "litefuse/litefuse.h"
#include "lm.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using Source = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Destination = nb::ndarray<nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<ReleasedGil>;

std::span<const std::byte> bytes_of(const Source& array) {
  return {static_cast<const std::byte*>(array.data()), array.nbytes()};
}
std::span<std::byte> bytes_of(const Destination& array) {
  return {static_cast<std::byte*>(array.data()), array.nbytes()};
}

// Paths and arguments come as bytes, since they need not be UTF-8.
std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::vector<std::string> texts_of(const nb::list& list) {
  std::vector<std::string> texts;
  for (const nb::handle item : list) texts.push_back(text_of(nb::cast<nb::bytes>(item)));
  return texts;
}

// Messages quote names from the model, which need not be UTF-8 either.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    PyErr_SetString(PyExc_ValueError, printable(error.what()).c_str());
  } catch (const RunError& error) {
    PyErr_SetString(PyExc_RuntimeError, printable(error.what()).c_str());
  }
}

void bind_tensor(nb::module_& module) {
  using Tensor = TensorDetails;
  nb::class_<Tensor::SparseDimension>(module, "SparseDimension")
      .def_ro("is_compressed", &Tensor::SparseDimension::is_compressed)
      .def_ro("dense_size", &Tensor::SparseDimension::dense_size)
      .def_ro("segments", &Tensor::SparseDimension::segments)
      .def_ro("indices", &Tensor::SparseDimension::indices);
  nb::class_<Tensor::Sparsity>(module, "Sparsity")
      .def_ro("traversal_order", &Tensor::Sparsity::traversal_order)
      .def_ro("block_map", &Tensor::Sparsity::block_map)
      .def_ro("dimensions", &Tensor::Sparsity::dimensions);
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("name", [](const Tensor& tensor) { return printable(tensor.name); })
      .def_ro("type", &Tensor::type)
      .def_ro("shape", &Tensor::shape)
      .def_ro("shape_signature", &Tensor::shape_signature)
      .def_ro("sparsity", &Tensor::sparsity)
      .def_ro("is_variable", &Tensor::is_variable)
      .def_ro("is_constant", &Tensor::is_constant)
      .def_ro("scales", &Tensor::scales)
      .def_ro("zero_points", &Tensor::zero_points)
      .def_ro("quantized_dimension", &Tensor::quantized_dimension)
      .def_ro("block_size", &Tensor::block_size);
}

nb::list pairs_of(const std::vector<std::pair<std::string, int>>& tensors) {
  nb::list pairs;
  for (const auto& [name, tensor] : tensors) pairs.append(nb::make_tuple(printable(name), tensor));
  return pairs;
}

void bind_model(nb::module_& module) {
  nb::class_<SignatureInfo>(module, "Signature")
      .def_prop_ro("key", [](const SignatureInfo& signature) { return printable(signature.key); })
      .def_ro("subgraph", &SignatureInfo::subgraph)
      .def_prop_ro("inputs", [](const SignatureInfo& signature) { return pairs_of(signature.inputs); })
      .def_prop_ro("outputs", [](const SignatureInfo& signature) { return pairs_of(signature.outputs); });

  nb::class_<OpInfo>(module, "Op")
      .def_prop_ro("name", [](const OpInfo& op) { return printable(op.name); })
      .def_ro("inputs", &OpInfo::inputs)
      .def_ro("outputs", &OpInfo::outputs);

  nb::class_<Model>(module, "Model")
      .def_static("from_file", [](const nb::bytes& path) { return Model::from_file(text_of(path)); })
      .def_static("from_bytes", [](const Source& bytes) { return Model::from_bytes(bytes_of(bytes)); })
      .def_prop_ro("signatures", &Model::signature_details)
      .def_prop_ro("subgraph_count", &Model::subgraph_count)
      .def("tensor_count", &Model::tensor_count)
      .def("tensor", &Model::tensor)
      .def("ops", &Model::ops)
      .def("constant",
           [](const Model& model, int subgraph, int index) { return python_bytes(model.constant(subgraph, index)); });
}

void make_session(Session* self, const Model& model, const OptionTexts& texts) {
  const Options options = parse_options(texts);
  const ReleasedGil released;
  new (self) Session(Session::deferred(DeviceContext(options), model, options));
}

nb::tuple read_tensor(Session& session, int index) {
  const TensorValue value = [&] {
    const ReleasedGil released;
    return session.read_tensor(index);
  }();
  return nb::make_tuple(value.shape, python_bytes(value.bytes));
}

// `size` is the output's, in bytes.
std::optional<nb::ndarray<nb::numpy, uint8_t>> take_output(Session& session, size_t index, size_t size) {
  using Memory = std::shared_ptr<std::byte>;
  auto memory = std::make_unique<Memory>();
  {
    const ReleasedGil released;
    *memory = session.take_output(index);
  }
  if (!*memory) return std::nullopt;
  std::byte* data = memory->get();
  const nb::capsule owner(memory.release(), [](void* held) noexcept { delete static_cast<Memory*>(held); });
  return nb::ndarray<nb::numpy, uint8_t>(data, {size}, owner);
}

void bind_session(nb::module_& module) {
  using Extents = std::vector<int64_t>;
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("tensor", &TensorInfo::tensor)
      .def_ro("bytes", &TensorInfo::bytes)
      .def_prop_ro("name", [](const TensorInfo& info) { return printable(info.name); })
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("shape_signature", &TensorInfo::shape_signature)
      .def("accepts", [](const TensorInfo& info, const Extents& shape) { return info.accepts(shape); });

  nb::class_<Session>(module, "Session")
      .def("__init__", make_session)
      .def("deferred_subgraph", &Session::deferred_subgraph)
      .def_prop_ro("backend", [](const Session& session) { return session.device().backend; })
      .def_prop_ro("device", [](const Session& session) { return printable(session.device().name); })
      .def_prop_ro("precision", &Session::precision)
      .def_prop_ro("is_prepared", &Session::is_prepared)
      .def_prop_ro("has_fixed_shapes", &Session::has_fixed_shapes)
      .def("inputs", &Session::inputs)
      .def("outputs", &Session::outputs)
      .def("resize_input", &Session::resize_input)
      .def("resize_variable", &Session::resize_variable)
      .def("keep_tensors", &Session::keep_tensors)
      .def("is_kept", &Session::is_kept)
      .def("tensor_shape", &Session::tensor_shape)
      .def("prepare", &Session::prepare, WithoutGil())
      .def("run", &Session::run, WithoutGil())
      .def("reset_all_variables", &Session::reset_all_variables, WithoutGil())
      .def("reset_state", &Session::reset_state, WithoutGil())
      .def("read_tensor", read_tensor)
      .def("write_variable",
           [](Session& session, int i, const Source& array) { session.write_variable(i, bytes_of(array)); })
      .def(
          "set_input", [](Session& session, size_t i, const Source& array) { session.set_input(i, bytes_of(array)); },
          WithoutGil())
      .def(
          "get_output",
          [](Session& session, size_t i, const Destination& array) { session.get_output(i, bytes_of(array)); },
          WithoutGil())
      .def("take_output", take_output);
}

}  // namespace
}  // namespace litefuse

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace litefuse;
  module.attr("version") = LITEFUSE_VERSION;
  watch_python_threads();
  nb::register_exception_translator(translate_error);
  bind_tensor(module);
  bind_model(module);
  bind_session(module);
  bind_buffers(module);
  bind_device_call(module);
  bind_lm(module);
  nb::set_leak_warnings(false);  // Other libraries may hold outputs until the process ends.
  module.def("set_package_folders", [](const nb::list& folders) { set_package_folders(texts_of(folders)); });
}

// The engine as litefuse/_subgraph.py uses it. Python holds the lock, and checks arrays' types and shapes.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/option_text.h"
#include "base/library.h"
#include "base/text.h"
#include "device_call.h"
#include "gil.h"
#include "runtime/engine.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using Source = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Destination = nb::ndarray<nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<ReleasedGil>;

struct LoadedModel {
  std::shared_ptr<const ModelFile> file;

  const std::vector<model::Tensor>& tensors(size_t subgraph) const {
    return file->model.subgraphs.at(subgraph).tensors;
  }
};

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

nb::bytes python_bytes(const Bytes& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

void bind_tensor(nb::module_& module) {
  using model::Sparsity;
  using model::Tensor;
  nb::class_<Sparsity::Dimension>(module, "SparseDimension")
      .def_ro("is_compressed", &Sparsity::Dimension::is_compressed)
      .def_ro("dense_size", &Sparsity::Dimension::dense_size)
      .def_ro("segments", &Sparsity::Dimension::segments)
      .def_ro("indices", &Sparsity::Dimension::indices);
  nb::class_<Sparsity>(module, "Sparsity")
      .def_ro("traversal_order", &Sparsity::traversal_order)
      .def_ro("block_map", &Sparsity::block_map)
      .def_ro("dimensions", &Sparsity::dimensions);
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("name", [](const Tensor& tensor) { return printable(tensor.name); })
      .def_ro("type", &Tensor::type_name)
      .def_ro("shape", &Tensor::shape)
      .def_ro("shape_signature", &Tensor::shape_signature)
      .def_ro("sparsity", &Tensor::sparsity)
      .def_ro("is_variable", &Tensor::is_variable)
      .def_prop_ro("scales", [](const Tensor& tensor) { return tensor.quantization.scales; })
      .def_prop_ro("zero_points", [](const Tensor& tensor) { return tensor.quantization.zero_points; })
      .def_prop_ro("quantized_dimension", [](const Tensor& tensor) { return tensor.quantization.axis; })
      .def_prop_ro("block_size", [](const Tensor& tensor) { return tensor.quantization.block_size; })
      .def_prop_ro("constant", [](const Tensor& tensor) -> nb::object {
        if (!tensor.constant || !tensor.type || tensor.is_variable) return nb::none();
        return python_bytes(*tensor.constant);
      });
}

nb::list pairs_of(const std::vector<model::NamedTensor>& tensors) {
  nb::list pairs;
  for (const model::NamedTensor& named : tensors) pairs.append(nb::make_tuple(printable(named.name), named.tensor));
  return pairs;
}

void bind_model(nb::module_& module) {
  using model::Signature;
  nb::class_<Signature>(module, "Signature")
      .def_prop_ro("key", [](const Signature& signature) { return printable(signature.key); })
      .def_ro("subgraph", &Signature::subgraph)
      .def_prop_ro("inputs", [](const Signature& signature) { return pairs_of(signature.inputs); })
      .def_prop_ro("outputs", [](const Signature& signature) { return pairs_of(signature.outputs); });

  nb::class_<LoadedModel>(module, "Model")
      .def_static("from_file", [](const nb::bytes& path) { return LoadedModel{load_model_file(text_of(path))}; })
      .def_static("from_bytes", [](const Source& bytes) { return LoadedModel{load_model_bytes(bytes_of(bytes))}; })
      .def_prop_ro("signatures", [](const LoadedModel& model) { return model.file->model.signatures; })
      .def_prop_ro("subgraph_count", [](const LoadedModel& model) { return model.file->model.subgraphs.size(); })
      .def("tensor_count", [](const LoadedModel& model, size_t subgraph) { return model.tensors(subgraph).size(); })
      .def(
          "tensor",
          [](const LoadedModel& model, size_t subgraph, size_t index) { return &model.tensors(subgraph).at(index); },
          nb::rv_policy::reference_internal);
}

void make_engine(Engine* self, const LoadedModel& model,
                 const std::vector<std::pair<std::string, std::string>>& texts) {
  Options options;
  for (const auto& [key, value] : texts) set_option(options, key, value);
  Settings settings = resolve(options);
  settings.check_interrupt = raise_signals;
  const ReleasedGil released;
  new (self) Engine(model.file, settings);
}

nb::tuple read_tensor(Engine& engine, int index) {
  const HostTensor tensor = [&] {
    const ReleasedGil released;
    return engine.read_tensor(index);
  }();
  return nb::make_tuple(tensor.shape, python_bytes(tensor.bytes));
}

bool is_kept(const Engine& engine, int tensor) {
  const Plan& plan = engine.plan();
  return plan.kept_constants.contains(tensor) ||
         std::ranges::find(plan.kept, tensor, &IoTensor::tensor) != plan.kept.end();
}

void bind_engine(nb::module_& module) {
  nb::class_<IoTensor>(module, "IoTensor")
      .def_ro("tensor", &IoTensor::tensor)
      .def_prop_ro("key", [](const IoTensor& port) { return printable(port.key); })
      .def_ro("shape", &IoTensor::shape);

  nb::class_<Engine>(module, "Engine")
      .def("__init__", make_engine)
      .def("sibling", &Engine::sibling)
      .def_prop_ro("backend", [](const Engine& engine) { return engine.device().backend; })
      .def_prop_ro("device", [](const Engine& engine) { return printable(engine.device().name); })
      .def_prop_ro("precision", [](const Engine& engine) { return name(engine.precision()); })
      .def_prop_ro("is_prepared", &Engine::is_prepared)
      .def_prop_ro("has_fixed_shapes", [](const Engine& engine) { return engine.plan().has_fixed_shapes; })
      .def("inputs", &Engine::inputs, nb::rv_policy::copy)
      .def("outputs", &Engine::outputs, nb::rv_policy::copy)
      .def("resize_input", &Engine::resize_input)
      .def("keep_tensors", &Engine::keep_tensors)
      .def("keep_all_tensors", &Engine::keep_all_tensors)
      .def("is_kept", is_kept)
      .def("tensor_shape", &Engine::tensor_shape)
      .def("prepare", &Engine::prepare, WithoutGil())
      .def("run", &Engine::run, WithoutGil())
      .def("reset_all_variables", &Engine::reset_all_variables, WithoutGil())
      .def("reset_state", &Engine::reset_state, WithoutGil())
      .def("read_tensor", read_tensor)
      .def("write_variable",
           [](Engine& engine, int i, const Source& array) { engine.write_variable(i, bytes_of(array)); })
      .def(
          "write_input", [](Engine& engine, size_t i, const Source& array) { engine.write_input(i, bytes_of(array)); },
          WithoutGil())
      .def(
          "read_output",
          [](Engine& engine, size_t i, const Destination& array) { engine.read_output(i, bytes_of(array)); },
          WithoutGil());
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
  bind_engine(module);
  bind_device_call(module);
  nb::set_leak_warnings(false);  // Other libraries may hold outputs until the process ends.
  module.def("set_package_folders", [](const nb::list& folders) { set_package_folders(texts_of(folders)); });
}

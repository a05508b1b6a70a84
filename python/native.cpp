// The engine as litefuse/_interpreter.py uses it. That file holds the lock, and checks arrays' types and shapes.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/library.h"
#include "base/text.h"
#include "command_line.h"
#include "device_call.h"
#include "runtime/engine.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using Source = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Destination = nb::ndarray<nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

struct LoadedModel {
  std::shared_ptr<const ModelFile> file;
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

// Lets Ctrl-C stop the tuner.
void raise_signals() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_model(nb::module_& module) {
  using model::Tensor;
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("name", [](const Tensor& tensor) { return printable(tensor.name); })
      .def_prop_ro("type", [](const Tensor& tensor) { return tensor.type_name; })
      .def_ro("shape", &Tensor::shape)
      .def_ro("shape_signature", &Tensor::shape_signature)
      .def_prop_ro("scales", [](const Tensor& tensor) { return tensor.quantization.scales; })
      .def_prop_ro("zero_points", [](const Tensor& tensor) { return tensor.quantization.zero_points; })
      .def_prop_ro("quantized_dimension", [](const Tensor& tensor) { return tensor.quantization.axis; })
      .def_prop_ro("constant", [](const Tensor& tensor) -> nb::object {
        if (!tensor.constant || !tensor.type) return nb::none();
        return nb::bytes(tensor.constant->data(), tensor.constant->size());
      });

  nb::class_<LoadedModel>(module, "Model")
      .def_static("from_file", [](const nb::bytes& path) { return LoadedModel{load_model_file(text_of(path))}; })
      .def_static("from_bytes", [](const Source& bytes) { return LoadedModel{load_model_bytes(bytes_of(bytes))}; })
      .def_prop_ro("tensor_count", [](const LoadedModel& model) { return model.file->main().tensors.size(); })
      .def("tensor", [](const LoadedModel& model, size_t index) { return model.file->main().tensors.at(index); });
}

void bind_engine(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_ro("tensor", &Port::tensor)
      .def_prop_ro("key", [](const Port& port) { return printable(port.key); })
      .def_ro("shape", &Port::shape);

  nb::class_<Engine>(module, "Engine")
      .def("__init__",
           [](Engine* self, const LoadedModel& model, const std::string& backend, const std::string& device,
              const std::string& precision, int64_t batch, const std::string& storage, const std::string& tune,
              double tune_seconds) {
             Settings settings = resolve({backend, device, precision, batch, storage, tune, tune_seconds});
             settings.check_interrupt = raise_signals;
             const nb::gil_scoped_release released;
             new (self) Engine(model.file, settings);
           })
      .def_prop_ro("backend", [](const Engine& engine) { return engine.device().backend; })
      .def_prop_ro("device", [](const Engine& engine) { return printable(engine.device().name); })
      .def_prop_ro("precision", [](const Engine& engine) { return name(engine.precision()); })
      .def_prop_ro("is_prepared", &Engine::is_prepared)
      .def("inputs", &Engine::inputs, nb::rv_policy::copy)
      .def("outputs", &Engine::outputs, nb::rv_policy::copy)
      .def("resize_input", &Engine::resize_input)
      .def("prepare", &Engine::prepare, WithoutGil())
      .def("run", &Engine::run, WithoutGil())
      .def("write_input", [](Engine& engine, size_t i, const Source& array) { engine.write_input(i, bytes_of(array)); })
      .def("read_input",
           [](Engine& engine, size_t i, const Destination& array) { engine.read_input(i, bytes_of(array)); })
      .def("read_output",
           [](Engine& engine, size_t i, const Destination& array) { engine.read_output(i, bytes_of(array)); });
}

}  // namespace
}  // namespace litefuse

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace litefuse;
  module.attr("version") = LITEFUSE_VERSION;
  nb::register_exception_translator(translate_error);
  bind_model(module);
  bind_engine(module);
  bind_device_call(module);
  nb::set_leak_warnings(false);  // Other libraries may hold outputs until the process ends.
  module.def("set_package_folders", [](const nb::list& folders) { set_package_folders(texts_of(folders)); });
  module.def("run_command_line", [](const nb::list& arguments) { return cli::run_command_line(texts_of(arguments)); });
}

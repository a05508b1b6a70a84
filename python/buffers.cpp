#include "buffers.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <optional>

#include "casts.h"
#include "gil.h"
#include "litefuse/litefuse.h"

namespace nb = nanobind;

namespace litefuse {

void bind_buffers(nb::module_& module) {
  using Source = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
  using Destination = nb::ndarray<nb::c_contig, nb::device::cpu>;
  using Bound = const std::optional<TensorBuffer>&;
  using WithoutGil = nb::call_guard<ReleasedGil>;

  nb::class_<DeviceContext>(module, "DeviceContext")
      .def("__init__",
           [](DeviceContext* self, const OptionTexts& texts) {
             const Options options = parse_options(texts);
             const ReleasedGil released;
             new (self) DeviceContext(options);
           })
      .def_prop_ro("backend", [](const DeviceContext& context) { return context.device().backend; })
      .def("session", [](const DeviceContext& context, const Model& model, const OptionTexts& texts) {
        return Session::deferred(context, model, parse_options(texts));
      });

  nb::class_<TensorBuffer>(module, "Buffer")
      .def(nb::init<const DeviceContext&, size_t>())
      .def(
          "write",
          [](TensorBuffer& buffer, const Source& array) {
            buffer.write({static_cast<const std::byte*>(array.data()), array.nbytes()});
          },
          WithoutGil())
      .def(
          "read",
          [](const TensorBuffer& buffer, const Destination& array) {
            buffer.read({static_cast<std::byte*>(array.data()), array.nbytes()});
          },
          WithoutGil());

  module.def(
      "bind_input", [](Session& session, size_t index, Bound buffer) { session.bind_input(index, buffer); },
      nb::arg("session"), nb::arg("position"), nb::arg("buffer").none());
  module.def(
      "bind_output", [](Session& session, size_t index, Bound buffer) { session.bind_output(index, buffer); },
      nb::arg("session"), nb::arg("position"), nb::arg("buffer").none());
}

}  // namespace litefuse

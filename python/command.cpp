// The litefuse command as a module of its own, so that `import litefuse` loads no image codec and no libzip.
#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "base/library.h"
#include "command_line.h"

namespace nb = nanobind;

namespace {

std::vector<std::string> strings_of(const nb::list& list) {
  std::vector<std::string> strings;
  for (const nb::handle item : list) {
    const auto bytes = nb::cast<nb::bytes>(item);
    strings.emplace_back(bytes.c_str(), bytes.size());
  }
  return strings;
}

}  // namespace

NB_MODULE(_command, module) {
  module.def("run", [](const nb::list& arguments, const nb::list& package_folders) {
    litefuse::set_package_folders(strings_of(package_folders));
    return litefuse::cli::run_command_line(strings_of(arguments));
  });
}

#include <algorithm>
#include <filesystem>

#include "arrays.h"
#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "commands.h"

namespace litefuse::cli {
namespace {

const std::string& type_name(const Engine& engine, const IoTensor& port) {
  return engine.file().main().tensors[port.tensor].type_name;
}

// A name from the model must not climb out of the folder when someone unpacks the archive.
std::string member_name(const std::string& key) {
  std::string name = printable(key);
  std::replace(name.begin(), name.end(), '\\', '_');
  for (size_t at = 0; (at = name.find("../", at)) != std::string::npos;) name.replace(at, 2, "__");
  return name;
}

NamedFile output_file(Engine& engine, size_t index, const std::vector<NamedFile>& earlier) {
  const IoTensor& port = engine.outputs()[index];
  NamedFile file{member_name(port.key) + ".npy", npy_header(type_name(engine, port), port.type, port.shape)};
  while (std::ranges::any_of(earlier, [&](const NamedFile& other) { return other.name == file.name; })) {
    file.name.insert(file.name.rfind('.'), fmt::format("_{}", index));
  }
  file.contents.resize(file.contents.size() + port.bytes());
  engine.read_output(index, std::as_writable_bytes(std::span(file.contents).last(port.bytes())));
  return file;
}

}  // namespace

void protect(const std::string& source, const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::equivalent(os::native_path(source), os::native_path(path), ignored))
    reject("the output would overwrite {}", source);
}

std::string describe_port(const Engine& engine, const IoTensor& port) {
  return fmt::format("{}: {} {}", printable(port.key), type_name(engine, port), to_string(port.shape));
}

void write_outputs(Engine& engine, const std::string& path) {
  std::vector<NamedFile> files;
  for (size_t i = 0; i < engine.outputs().size(); ++i) files.push_back(output_file(engine, i, files));
  replace_file(path, zip_archive(files));
}

void run(const Request& request) {
  if (request.output.ends_with(".png")) reject("--output writes arrays; --mask writes a picture");
  Engine engine(load_model_file(request.model), resolve(request.options));
  const auto [inputs, picture_bits] = read_inputs(request, engine);
  const std::string mask_file = mask_path(request, engine);
  for (const std::string& source : {request.model, request.labels}) {
    protect(source, request.output);
    protect(source, mask_file);
  }
  if (!mask_file.empty() && mask_file == request.output) reject("--output and --mask name the same file");
  engine.prepare();
  for (size_t i = 0; i < inputs.size(); ++i) engine.write_input(i, inputs[i].bytes);
  engine.run();

  // Whatever may be refused comes before the first file is written.
  const std::string mask = mask_file.empty() ? "" : draw_mask(request, engine, picture_bits);
  if (request.top > 0) print_top_classes(request, engine);
  if (!request.output.empty()) write_outputs(engine, request.output);
  if (!mask_file.empty()) replace_file(mask_file, mask);

  // The outputs may be going to the standard output.
  std::string report = "Ran on " + describe_device(engine);
  for (const std::string& path : {request.output, mask_file}) report += path.empty() ? "" : " and wrote " + path;
  report += ":\n";
  for (const IoTensor& port : engine.outputs()) report += fmt::format("  {}\n", describe_port(engine, port));
  fmt::print(stderr, "{}", report);
}

}  // namespace litefuse::cli

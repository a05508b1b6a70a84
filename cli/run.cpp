#include <algorithm>
#include <filesystem>

#include "api/front_ends.h"
#include "arrays.h"
#include "base/error.h"
#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "commands.h"
#include "tensors.h"

namespace litefuse::cli {
namespace {

// A name from the model must not climb out of the folder when someone unpacks the archive.
std::string member_name(const std::string& key) {
  std::string name = printable(key);
  std::replace(name.begin(), name.end(), '\\', '_');
  for (size_t at = 0; (at = name.find("../", at)) != std::string::npos;) name.replace(at, 2, "__");
  return name;
}

NamedFile output_file(Session& session, size_t index, const std::vector<NamedFile>& earlier) {
  const TensorInfo info = session.outputs()[index];
  NamedFile file{member_name(info.name) + ".npy",
                 npy_header(details_of(session, info).type, element_type(info.type), info.shape)};
  while (std::ranges::any_of(earlier, [&](const NamedFile& other) { return other.name == file.name; })) {
    file.name.insert(file.name.rfind('.'), fmt::format("_{}", index));
  }
  file.contents.resize(file.contents.size() + info.bytes);
  session.get_output(index, std::as_writable_bytes(std::span(file.contents).last(info.bytes)));
  return file;
}

}  // namespace

void protect(const std::string& source, const std::string& path) {
  std::error_code ignored;
  // A model's path may lead into a bundle, which is then the file to keep.
  std::filesystem::path file = os::native_path(source);
  if (!std::filesystem::exists(file, ignored)) {
    while (file.has_relative_path() && !std::filesystem::exists(file, ignored)) file = file.parent_path();
    if (!std::filesystem::is_regular_file(file, ignored)) return;
  }
  if (std::filesystem::equivalent(file, os::native_path(path), ignored))
    reject("the output would overwrite {}", source);
}

Session open_session(const Request& request, const Model& model, const Options& options) {
  Session session = Session::deferred(DeviceContext(options), model, options);
  if (!request.signature.empty()) session = session.deferred_signature(request.signature);
  apply_named_shapes(request, session);
  return session;
}

Session open_session(const Request& request) {
  return open_session(request, Model::from_file(request.model), request.options);
}

void write_outputs(Session& session, const std::string& path) {
  std::vector<NamedFile> files;
  for (size_t i = 0; i < session.outputs().size(); ++i) files.push_back(output_file(session, i, files));
  replace_file(path, zip_archive(files));
}

void run(const Request& request) {
  if (request.output.ends_with(".png")) reject("--output writes arrays; --mask writes a picture");
  Session session = open_session(request);
  const auto [inputs, picture_bits] = read_inputs(request, session);
  const std::string mask_file = mask_path(request, session);
  for (const std::string& source : {request.model, request.labels}) {
    protect(source, request.output);
    protect(source, mask_file);
  }
  if (!mask_file.empty() && mask_file == request.output) reject("--output and --mask name the same file");
  session.prepare();
  for (size_t i = 0; i < inputs.size(); ++i) session.set_input(i, inputs[i]);
  session.run();

  // Whatever may be refused comes before the first file is written.
  const std::string mask = mask_file.empty() ? "" : draw_mask(request, session, picture_bits);
  if (request.top > 0) print_top_classes(request, session);
  if (!request.output.empty()) write_outputs(session, request.output);
  if (!mask_file.empty()) replace_file(mask_file, mask);

  // The outputs may be going to the standard output.
  std::string report = "Ran on " + diagnostics::describe_device(session);
  for (const std::string& path : {request.output, mask_file}) report += path.empty() ? "" : " and wrote " + path;
  report += ":\n";
  for (const TensorInfo& info : session.outputs()) report += fmt::format("  {}\n", describe_tensor(session, info));
  fmt::print(stderr, "{}", report);
}

}  // namespace litefuse::cli

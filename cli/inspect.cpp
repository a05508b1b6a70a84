#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "commands.h"
#include "litefuse/lm.h"
#include "tensor/shape.h"
#include "tensors.h"

namespace litefuse::cli {
namespace {

void print_tensors(const char* title, const Session& session, const std::vector<TensorInfo>& tensors) {
  fmt::print("{}:\n", title);
  for (const TensorInfo& tensor : tensors)
    fmt::print("  {}, tensor {}\n", describe_tensor(session, tensor), tensor.tensor);
}

void print_signatures(const Model& model) {
  const std::vector<SignatureInfo> signatures = model.signature_details();
  if (signatures.size() < 2) return;
  fmt::print("Signatures:\n");
  for (const SignatureInfo& signature : signatures)
    fmt::print("  {}: subgraph {}\n", printable(signature.key), signature.subgraph);
}

void print_sections(const Model& model) {
  const std::vector<lm::Section> sections = lm::read_metadata(model).sections;
  if (!sections.empty()) fmt::print("Sections:\n");
  for (const lm::Section& section : sections) {
    fmt::print("  {}: {} bytes{}\n", section.description, section.bytes,
               section.is_text_model ? ", the text model that is shown here" : "");
  }
}

void print_ops(const Model& model) {
  std::map<std::string, int> counts;
  size_t total = 0;
  const int subgraphs = model.subgraph_count();
  for (int subgraph = 0; subgraph < subgraphs; ++subgraph) {
    for (const OpInfo& op : model.ops(subgraph)) {
      ++counts[op.name];
      ++total;
    }
  }
  fmt::print("Ops: {}{}\n", total, subgraphs > 1 ? fmt::format(" in {} subgraphs", subgraphs) : "");
  for (const auto& [op, count] : counts) fmt::print("  {:4} {}\n", count, printable(op));
}

void print_program(const diagnostics::ProgramDetails& program) {
  fmt::print("Kernels: {} launches of {} distinct\n", program.launches.size(), program.distinct_kernels);
  fmt::print("  launch kernel  groups threads  shared  est. us  variant: ops\n");
  for (size_t i = 0; i < program.launches.size(); ++i) {
    const diagnostics::KernelLaunch& launch = program.launches[i];
    std::string ops;
    for (const std::string& op : launch.ops) ops += ' ' + op;
    fmt::print("  {:6} {:6} {:7} {:7} {:7} {:8.2f}  {}:{}\n", i, launch.kernel, launch.workgroups, launch.threads,
               launch.shared_bytes, launch.predicted_us, launch.variant, ops);
  }
  std::string storages;
  for (const auto& [storage, count] : program.storages)
    storages += fmt::format("{}{} in {}", storages.empty() ? "" : ", ", count, storage);
  fmt::print("Constants: {} bytes\n", program.constant_bytes);
  fmt::print("Intermediate tensors: {}\n", storages.empty() ? "none" : storages);
  fmt::print("Arena: {} bytes, for a peak of {} live bytes", program.arena_bytes, program.peak_live_bytes);
  if (program.peak_live_bytes > 0) {
    fmt::print(" ({:.3f} times)",
               static_cast<double>(program.arena_bytes) / static_cast<double>(program.peak_live_bytes));
  }
  fmt::print("\n");
}

void write_code(const std::vector<diagnostics::KernelCode>& code, const std::string& folder, size_t first_number) {
  std::error_code error;
  std::filesystem::create_directories(os::native_path(folder), error);
  if (error) fail("cannot make the folder {}: {}", folder, error.message());
  for (size_t i = 0; i < code.size(); ++i)
    replace_file(fmt::format("{}/{:03}_{}", folder, first_number + i, code[i].file_name), code[i].contents);
  fmt::print("Wrote {} kernels to {}\n", code.size(), folder);
}

void print_steps(const Request& request, const diagnostics::Inspection& inspection) {
  size_t host_steps = 0;
  size_t kernels = 0;
  for (const diagnostics::StepDetails& step : inspection.steps) {
    if (!step.host_op.empty()) {
      fmt::print("On the host: {}: {}\n", step.host_op, step.host_task);
      ++host_steps;
    }
    if (!step.program) continue;
    if (inspection.steps.size() > 1) {
      fmt::print("On the device: ops {} to {}{}{}\n", step.first_op, std::max(step.end_op, step.first_op + 1) - 1,
                 step.subgraph == 0 ? "" : fmt::format(" of subgraph {}", step.subgraph),
                 step.is_guess ? ", with the file's shapes for those that depend on data" : "");
    }
    print_program(*step.program);
    if (!request.emit.empty()) write_code(step.program->code, request.emit, kernels);
    kernels += step.program->distinct_kernels;
  }
  if (inspection.has_programs && host_steps == 0) fmt::print("On the host: nothing\n");
}

void print_free_axes(const diagnostics::Inspection& inspection) {
  for (const diagnostics::FreeAxes& axes : inspection.free_axes) {
    std::string shapes;
    for (const Shape& shape : axes.largest_shapes) shapes += (shapes.empty() ? "" : ", ") + to_string(shape);
    fmt::print("Free {}: {}\n", axes.kind,
               axes.problem.empty() ? "extents share programs, here up to " + shapes
                                    : "each extent is compiled, because of " + axes.problem);
  }
}

}  // namespace

void inspect(const Request& request) {
  Options options = request.options;
  if (!request.target.empty()) {
    if (!options.backend.empty() || !options.device.empty()) reject("--target takes no --backend or --device");
    if (options.tune == "fast" || options.tune == "full") reject("--tune needs a device, not a --target");
    options.backend = "cpu";
    options.device = "0";
  }
  const Model model = Model::from_file(request.model);
  const Session session = open_session(request, model, options);
  const diagnostics::Inspection inspection = diagnostics::inspect(session, {request.target, !request.emit.empty()});
  print_sections(model);
  print_tensors("Inputs", session, session.inputs());
  print_tensors("Outputs", session, inspection.outputs);
  print_free_axes(inspection);
  print_signatures(model);
  print_ops(model);
  if (inspection.target.empty()) {
    fmt::print("Device: {}\n", diagnostics::describe_device(session));
  } else {
    fmt::print("Target: {}\n", inspection.target);
  }
  print_steps(request, inspection);
}

}  // namespace litefuse::cli

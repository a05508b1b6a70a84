#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "commands.h"
#include "print/print.h"
#include "steps.h"
#include "target/named_targets.h"

namespace litefuse::cli {
namespace {

void print_ports(const char* title, const std::vector<IoTensor>& ports) {
  fmt::print("{}:\n", title);
  for (const IoTensor& port : ports)
    fmt::print("  {}: {} {}, tensor {}\n", port.key, name(port.type), to_string(port.shape), port.tensor);
}

void print_signatures(const model::Model& model) {
  if (model.signatures.size() < 2) return;
  fmt::print("Signatures:\n");
  for (const model::Signature& signature : model.signatures)
    fmt::print("  {}: subgraph {}\n", printable(signature.key), signature.subgraph);
}

void print_ops(const model::Model& model) {
  std::map<std::string, int> counts;
  size_t total = 0;
  for (const model::Subgraph& subgraph : model.subgraphs) {
    for (const model::Op& op : subgraph.ops) ++counts[op.name];
    total += subgraph.ops.size();
  }
  const size_t subgraphs = model.subgraphs.size();
  fmt::print("Ops: {}{}\n", total, subgraphs > 1 ? fmt::format(" in {} subgraphs", subgraphs) : "");
  for (const auto& [op, count] : counts) fmt::print("  {:4} {}\n", count, printable(op));
}

void print_dispatches(const Program& program) {
  fmt::print("Kernels: {} launches of {} distinct\n", program.dispatches.size(), program.kernels.size());
  fmt::print("  launch kernel  groups threads  shared  est. us  variant: ops\n");
  for (size_t i = 0; i < program.dispatches.size(); ++i) {
    const Dispatch& dispatch = program.dispatches[i];
    const ir::Kernel& kernel = program.kernels[dispatch.kernel];
    std::string ops;
    std::string variants;
    for (const Variant variant : dispatch.variants) variants += fmt::format("[{}] ", name(variant));
    for (const Origin& op : dispatch.ops) ops += ' ' + label(op);
    fmt::print("  {:6} {:6} {:7} {:7} {:7} {:8.2f}  {}:{}\n", i, dispatch.kernel, kernel.workgroups, kernel.threads,
               kernel.shared_bytes, dispatch.predicted_us, variants + dispatch.variant, ops);
  }
  std::string storages;
  for (size_t i = 0; i < kStorageNames.size(); ++i) {
    const int count = program.storage_counts.at(i);
    if (count > 0) storages += fmt::format("{}{} in {}", storages.empty() ? "" : ", ", count, kStorageNames.at(i));
  }
  int64_t constant_bytes = 0;
  for (const Allocation& block : program.allocations)
    constant_bytes += block.kind == MemoryKind::kConstant ? block.bytes : 0;
  fmt::print("Constants: {} bytes\n", constant_bytes);
  fmt::print("Intermediate tensors: {}\n", storages.empty() ? "none" : storages);
  fmt::print("Arena: {} bytes, for a peak of {} live bytes", program.arena_bytes, program.peak_live_bytes);
  if (program.peak_live_bytes > 0) {
    fmt::print(" ({:.3f} times)",
               static_cast<double>(program.arena_bytes) / static_cast<double>(program.peak_live_bytes));
  }
  fmt::print("\n");
}

void emit_kernels(const Program& program, const Target& target, const std::string& folder, size_t first_number) {
  std::error_code error;
  std::filesystem::create_directories(os::native_path(folder), error);
  if (error) fail("cannot make the folder {}: {}", folder, error.message());
  constexpr std::array kExtensions = {"cl", "cu", "spv", "metal"};  // In the order of Language.
  const char* extension = kExtensions.at(static_cast<size_t>(target.language));
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const ir::Kernel& kernel = program.kernels[i];
    replace_file(fmt::format("{}/{:03}_{}.{}", folder, first_number + i, kernel.name, extension),
                 print_kernel(kernel, target));
  }
  fmt::print("Wrote {} kernels to {}\n", program.kernels.size(), folder);
}

// A step, with a graph that outlasts its visit.
struct KeptStep {
  Step step;
  std::optional<Graph> graph;
};

void print_steps(const Request& request, const Engine& engine, const Target* target, std::vector<KeptStep>& steps) {
  size_t host_steps = 0;
  size_t kernels = 0;
  for (auto& [step, graph] : steps) {
    if (!graph) {
      fmt::print("On the host: {}: {}\n", host_op(engine, step), step.host_task);
      ++host_steps;
      continue;
    }
    if (target == nullptr) continue;
    if (steps.size() > 1) {
      fmt::print("On the device: ops {} to {}{}{}\n", step.first, std::max(step.end, step.first + 1) - 1,
                 in_subgraph(step.subgraph),
                 step.is_guess ? ", with the file's shapes for those that depend on data" : "");
    }
    const Program program = engine.settings().tune == Tune::kNone || step.is_guess
                                ? engine.compile_graph(std::move(*graph), *target)
                                : engine.make_chooser(std::move(*graph)).choose();
    print_dispatches(program);
    if (!request.emit.empty()) emit_kernels(program, *target, request.emit, kernels);
    kernels += program.kernels.size();
  }
  if (target != nullptr && host_steps == 0) fmt::print("On the host: nothing\n");
}

}  // namespace

void inspect(const Request& request) {
  Settings settings = resolve(request.options);
  const Target* named = request.target.empty() ? nullptr : &named_target(request.target);
  if (named != nullptr) {
    if (!request.options.backend.empty() || !request.options.device.empty())
      reject("--target takes no --backend or --device");
    if (settings.tune != Tune::kNone && !request.options.tune.empty()) reject("--tune needs a device, not a --target");
    settings.tune = Tune::kNone;
    settings.backend = kReferenceBackend;
    settings.device.clear();
  }
  const Engine engine(load_model_file(request.model), settings);
  const Target* target = named != nullptr ? named : engine.target();
  if (target == nullptr && !request.emit.empty())
    reject("the cpu back end generates no code to emit; name another, or a --target");

  std::vector<KeptStep> steps;
  const std::vector<IoTensor> outputs = engine.dry_run([&](const Step& step) {
    steps.push_back({step, step.graph != nullptr ? std::optional(*step.graph) : std::nullopt});
  });
  print_ports("Inputs", engine.inputs());
  print_ports("Outputs", outputs);
  print_signatures(engine.file().model);
  print_ops(engine.file().model);
  if (named != nullptr) {
    fmt::print("Target: {} ({})\n", named->name, name(settings.compile.precision));
  } else {
    fmt::print("Device: {}\n", describe_device(engine));
  }
  print_steps(request, engine, target, steps);
}

}  // namespace litefuse::cli

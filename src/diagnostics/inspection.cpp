#include "diagnostics/inspection.h"

#include <array>

#include "diagnostics/free_axes.h"
#include "diagnostics/labels.h"
#include "print/print.h"
#include "target/named_targets.h"

namespace litefuse {
namespace {

diagnostics::ProgramDetails describe(const Program& program) {
  diagnostics::ProgramDetails details{.distinct_kernels = program.kernels.size(),
                                      .arena_bytes = program.arena_bytes,
                                      .peak_live_bytes = program.peak_live_bytes};
  for (const Dispatch& dispatch : program.dispatches) {
    const ir::Kernel& kernel = program.kernels[dispatch.kernel];
    details.launches.push_back({dispatch.kernel, kernel.workgroups, kernel.threads, kernel.shared_bytes,
                                dispatch.predicted_us, variant_label(dispatch), op_labels(dispatch)});
  }
  for (size_t i = 0; i < kStorageNames.size(); ++i) {
    if (const int count = program.storage_counts.at(i); count > 0)
      details.storages.emplace_back(kStorageNames.at(i), count);
  }
  for (const Allocation& block : program.allocations)
    details.constant_bytes += block.kind == MemoryKind::kConstant ? block.bytes : 0;
  return details;
}

std::vector<diagnostics::KernelCode> print_code(const Program& program, const Target& target) {
  constexpr std::array kExtensions = {"cl", "cu", "spv", "metal", "wgsl"};  // In the order of Language.
  std::vector<diagnostics::KernelCode> code;
  code.reserve(program.kernels.size());
  for (const ir::Kernel& kernel : program.kernels) {
    code.push_back({fmt::format("{}.{}", kernel.name, kExtensions.at(static_cast<size_t>(target.language))),
                    print_kernel(kernel, target)});
  }
  return code;
}

}  // namespace

diagnostics::Inspection inspect_steps(const Engine& engine, const diagnostics::InspectOptions& options,
                                      std::vector<IoTensor>& outputs) {
  const Target* named = options.target.empty() ? nullptr : &named_target(options.target);
  const Target* target = named != nullptr ? named : engine.target();
  if (target == nullptr && options.with_code)
    reject("the cpu back end generates no code to emit; name another, or a --target");
  diagnostics::Inspection inspection{.has_programs = target != nullptr};
  if (named != nullptr)
    inspection.target = fmt::format("{} ({})", named->name, name(engine.settings().compile.precision));

  // The dry run would take a compiler's error for the end of a guess, so compiling comes after it.
  std::vector<std::pair<size_t, Graph>> graphs;
  outputs = engine.dry_run([&](const Step& step) {
    if (step.graph != nullptr && target != nullptr) graphs.emplace_back(inspection.steps.size(), *step.graph);
    inspection.steps.push_back({step.subgraph, step.first, step.end, step.is_guess,
                                step.graph == nullptr ? host_op_label(engine, step) : "", step.host_task});
  });
  for (auto& [index, graph] : graphs) {
    diagnostics::StepDetails& step = inspection.steps[index];
    const Program program = named != nullptr || engine.settings().tune == Tune::kNone || step.is_guess
                                ? engine.compile_graph(std::move(graph), *target)
                                : engine.make_chooser(std::move(graph)).choose();
    diagnostics::ProgramDetails& details = step.program.emplace(describe(program));
    if (options.with_code) details.code = print_code(program, *target);
  }
  inspection.free_axes = inspect_free_axes(engine);
  return inspection;
}

}  // namespace litefuse

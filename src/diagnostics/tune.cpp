#include "diagnostics/tune.h"

#include <utility>

#include "base/files.h"
#include "base/text.h"

namespace litefuse {
namespace {

Program import_from(Chooser& chooser, const std::string& path) {
  const std::string contents = read_whole_file(path);
  try {
    return chooser.import_choice(contents);
  } catch (const InputError& error) {
    reject("cannot import {}: {}", path, error.what());
  }
}

std::string describe_import(const ImportReport& report) {
  const std::string file =
      report.format == kTuningFormat ? "the file" : fmt::format("the file of format {}", report.format);
  if (report.kept == report.kernels) return fmt::format("all {} kernels of {} are taken", report.kernels, file);
  return fmt::format("{} of the {} kernels of {} are taken; the others no longer exist, so the rules choose there",
                     report.kept, report.kernels, file);
}

diagnostics::TunedGraph tune_graph(const diagnostics::TuneOptions& options, Chooser chooser) {
  const Program program = options.import_from.empty() ? chooser.choose() : import_from(chooser, options.import_from);
  if (!options.export_to.empty()) replace_file(options.export_to, chooser.export_choice());
  if (!chooser.is_stored()) {
    fail("cannot store the result in \"{}\"; set LITEFUSE_CACHE_DIR to a folder that can be written",
         user_cache_folder());
  }
  return {printable(describe_tuning(chooser.report())), program.dispatches.size(), std::string(name(chooser.level()))};
}

}  // namespace

std::string describe_tuning(const TuningReport& report) {
  std::string work = report.trials == 0 ? "" : fmt::format("{} trials; ", report.trials);
  if (report.imported) work = describe_import(*report.imported) + "; ";
  if (!report.validation)
    return work.empty() ? "nothing new to measure"
                        : work + (report.imported ? "that is the rules' choice too" : "the rules' choice is the best");
  const Validation& validation = *report.validation;
  if (!validation.problem.empty()) return fmt::format("{}the tuned program is refused: {}", work, validation.problem);
  return fmt::format("{}{:.1f} us tuned and {:.1f} us by the rules, with outputs {:.1g} apart; the {} is kept", work,
                     validation.tuned_us, validation.untuned_us, validation.error,
                     validation.tuned_wins() ? "first" : "second");
}

diagnostics::LoadedDetails describe(const Footprint& footprint, std::string replay, Tune level) {
  return {footprint.kernels, footprint.arena_bytes, std::move(replay), std::string(name(level)),
          level == Tune::kNone ? "" : printable(describe_tuning(footprint.tuning))};
}

std::vector<diagnostics::TunedGraph> tune_graphs(const Engine& engine, const diagnostics::TuneOptions& options) {
  Settings settings = engine.settings();
  if (settings.tune == Tune::kNone) settings.tune = Tune::kFull;
  std::vector<Graph> graphs;
  engine.dry_run([&](const Step& step) {
    if (step.graph != nullptr && !step.is_guess) graphs.push_back(*step.graph);
  });
  if (graphs.size() != 1 && !(options.export_to.empty() && options.import_from.empty()))
    reject("--export and --import take a model that is one graph on the device, but this one has {}", graphs.size());

  Device& device = engine.opened_device();
  std::vector<diagnostics::TunedGraph> results;
  for (Graph& graph : graphs) {
    const auto make_chooser = [&] { return Chooser(std::move(graph), device, settings); };
    results.push_back(tune_graph(options, engine.file().blaming_file(make_chooser)));
  }
  return results;
}

}  // namespace litefuse

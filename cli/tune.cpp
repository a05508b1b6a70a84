#include "base/files.h"
#include "base/text.h"
#include "commands.h"

namespace litefuse::cli {
namespace {

Program import_from(Chooser& chooser, const std::string& path) {
  const std::string contents = read_whole_file(path);
  try {
    return chooser.import_choice(contents);
  } catch (const InputError& error) {
    reject("cannot import {}: {}", path, error.what());
  }
}

void tune_graph(const Request& request, Chooser chooser) {
  const Program program = request.import_from.empty() ? chooser.choose() : import_from(chooser, request.import_from);
  if (!request.export_to.empty()) replace_file(request.export_to, chooser.export_choice());
  if (!chooser.is_stored()) {
    fail("cannot store the result in \"{}\"; set LITEFUSE_CACHE_DIR to a folder that can be written",
         user_cache_folder());
  }
  fmt::print(stderr, "Tuning   {}\n", printable(describe_tuning(chooser.report())));
  fmt::print(stderr, "Kernels  {}, which --tune {} now takes\n", program.dispatches.size(), name(chooser.level()));
}

}  // namespace

std::string describe_tuning(const TuningReport& report) {
  const std::string trials = report.trials == 0 ? "" : fmt::format("{} trials; ", report.trials);
  if (!report.validation) return trials.empty() ? "nothing new to measure" : trials + "the rules' choice is the best";
  const Validation& validation = *report.validation;
  if (!validation.problem.empty()) return fmt::format("{}the tuned program is refused: {}", trials, validation.problem);
  return fmt::format("{}{:.1f} us tuned and {:.1f} us by the rules, with outputs {:.1g} apart; the {} is kept", trials,
                     validation.tuned_us, validation.untuned_us, validation.error,
                     validation.tuned_wins() ? "first" : "second");
}

void tune(const Request& request) {
  Settings settings = resolve(request.options);
  if (request.options.tune == name(Tune::kNone)) reject("`litefuse tune` takes --tune fast or --tune full");
  if (settings.tune == Tune::kNone) settings.tune = Tune::kFull;
  protect(request.model, request.export_to);
  const Engine engine(load_model_file(request.model), settings);
  std::vector<Graph> graphs;
  engine.dry_run([&](const Step& step) {
    if (step.graph != nullptr && !step.is_guess) graphs.push_back(*step.graph);
  });
  if (graphs.size() != 1 && !(request.export_to.empty() && request.import_from.empty()))
    reject("--export and --import take a model that is one graph on the device, but this one has {}", graphs.size());

  engine.opened_device();
  // The file may be going to the standard output.
  fmt::print(stderr, "Device   {}\n", describe_device(engine));
  for (Graph& graph : graphs) tune_graph(request, engine.make_chooser(std::move(graph)));
}

}  // namespace litefuse::cli

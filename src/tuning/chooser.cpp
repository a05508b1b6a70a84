#include "tuning/chooser.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "runtime/exec/kernel_cache.h"
#include "tuning/adoption.h"
#include "tuning/migration.h"
#include "tuning/progress_bar.h"
#include "tuning/stopwatch.h"
#include "tuning/tuner.h"

namespace litefuse {
namespace {

constexpr double kFastSeconds = 10;
constexpr int kFullPasses = 3;
// Kernels add in different orders, and fusion moves the roundings to fp16. Some models amplify both.
constexpr double kFloatTolerance = 1e-3;
constexpr double kHalfTolerance = 6e-2;

std::vector<Tensor> tensors_of(const Graph& graph, const std::vector<TensorId>& ids) {
  std::vector<Tensor> tensors;
  tensors.reserve(ids.size());
  for (const TensorId id : ids) tensors.push_back(graph.tensors[id]);
  return tensors;
}

std::string describe_tensors(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) text += fmt::format("{} {} ", name(tensor.type), to_string(tensor.shape));
  return text;
}

void check_same_job(const TuningFile& file, const TuningFile& here) {
  if (file.device != here.device) reject("it was tuned on {}, but this is {}", file.device, here.device);
  if (file.format == 2) return;
  if (file.interface != here.interface || file.options != here.options ||
      (file.compiler == here.compiler && file.graph != here.graph))
    reject("it was tuned for another model, batch, precision or storage");
}

}  // namespace

Chooser::Chooser(Graph graph, Device& device, const Settings& settings, std::string cache_folder)
    : device_(device),
      settings_(settings),
      inputs_(tensors_of(graph, graph.inputs)),
      outputs_(tensors_of(graph, graph.outputs)),
      compilation_(std::move(graph), device.target(), settings.compile),
      store_(compilation_, settings.compile, std::move(cache_folder)) {}

std::optional<Program> Chooser::from_store(Tune level, double seconds) {
  std::optional<TuningResult> stored = store_.find(level);
  if (!stored || stored->seconds < seconds) return std::nullopt;
  level_ = level;
  result_ = std::move(*stored);
  return compilation_.build(result_.choices);
}

Program Chooser::by_rules() {
  if (std::optional<Program> program = from_store(Tune::kNone, 0)) return std::move(*program);
  level_ = Tune::kNone;
  result_ = {compilation_.cheapest(compilation_.list_fusions())};
  std::optional<Program> program = compilation_.build(result_.choices);
  if (!program) internal_error("the cost model's choices do not fit");
  store_.store(Tune::kNone, result_);
  return std::move(*program);
}

TuningResult Chooser::search(double seconds) {
  const Stopwatch watch;
  const ProgressBar bar;
  Measurements measurements = store_.find_measurements();
  const auto report = [&](std::span<const Trial> trials, double progress) {
    store_.store_measurements(measurements);
    report_.trials += trials.size();
    bar.show(std::max(progress, watch.seconds() / seconds), report_.trials);
    check_interrupt();
  };
  const int passes = settings_.tune == Tune::kFull ? kFullPasses : 1;
  compiler::Choices choices = tune(compilation_, device_, measurements, {passes, seconds, report});
  return {std::move(choices), watch.seconds() < seconds ? kUnlimitedSeconds : seconds};
}

Program Chooser::validate_and_store(Tune level, TuningResult tuned, double margin) {
  Program program = by_rules();
  if (tuned.choices != result_.choices) {
    std::optional<Program> tuned_program = compilation_.build(tuned.choices);
    const double tolerance = settings_.compile.precision == Precision::kF32 ? kFloatTolerance : kHalfTolerance;
    report_.validation = tuned_program ? validate_tuning(device_, program, *tuned_program, random_samples(inputs_),
                                                         random_samples(outputs_), tolerance)
                                       : Validation{.problem = "its kernels do not fit the device"};
    report_.validation->margin = margin;
    if (tuned_program && report_.validation->tuned_wins()) {
      program = std::move(*tuned_program);
    } else {
      tuned.choices = result_.choices;
    }
  }
  level_ = level;
  result_ = std::move(tuned);
  store_.store(level_, result_);
  return program;
}

Program Chooser::choose() {
  if (settings_.tune == Tune::kNone) return by_rules();
  const double seconds =
      settings_.tune_seconds.value_or(settings_.tune == Tune::kFast ? kFastSeconds : kUnlimitedSeconds);
  for (const Tune level : {Tune::kFull, Tune::kFast}) {
    if (level < settings_.tune) break;
    if (std::optional<Program> program = from_store(level, seconds)) return std::move(*program);
  }
  return validate_and_store(settings_.tune, search(seconds));
}

TuningFile Chooser::file_header() const {
  const CompileOptions& options = settings_.compile;
  std::string texts(name(options.precision));
  if (options.storage) texts += fmt::format(" {}", name(*options.storage));
  if (options.variant) texts += fmt::format(" {}", name(*options.variant));
  std::string interface = describe_tensors(inputs_) + "-> " + describe_tensors(outputs_);
  interface.pop_back();
  return {.device = device_name(compilation_.target()),
          .level = level_,
          .options = std::move(texts),
          .interface = std::move(interface),
          .graph = digest(compilation_.key()),
          .compiler = compiler_fingerprint()};
}

std::string Chooser::export_choice() const {
  TuningFile file = file_header();
  file.kernels = export_kernels(compilation_, result_.choices);
  return to_json(file);
}

Program Chooser::import_choice(const std::string& contents) {
  // The file's choices won where they were measured with care, so noise here must not undo them.
  constexpr double kMargin = 1.25;
  const TuningFile file = read_tuning_file(contents);
  check_same_job(file, file_header());
  Adoption adoption = adopt_kernels(compilation_, file);
  report_.imported = ImportReport{file.format, file.kernels.size(), adoption.kept};
  // With no time budget, so that no later run tunes again.
  return validate_and_store(file.level, {std::move(adoption.choices), kUnlimitedSeconds}, kMargin);
}

}  // namespace litefuse

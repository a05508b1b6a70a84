// Tunes models and prints every trial as CSV, for fit_cost_model.py. Summaries go to the standard error.
//
//   litefuse_calibrate ROUNDS MODEL[:BATCH]... > trials.csv
//
// With -N as ROUNDS, it times N schedules of each GEMM and attention kernel instead, or of each GEMV in a language
// model. The LITEFUSE_* variables choose the device and the precision.

#include <chrono>
#include <filesystem>
#include <map>
#include <numeric>

#include "base/parallel.h"
#include "diagnostics/profiler.h"
#include "lm/step_graphs.h"
#include "runtime/engine.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/kernel_loader.h"
#include "tuning/tuner.h"

namespace litefuse {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void print_trials(const std::string& model, std::span<const Trial> trials) {
  for (const Trial& trial : trials) {
    const compiler::KernelPlan& plan = *trial.plan;
    const compiler::CostTerms cost = plan.cost_terms();
    fmt::print("trial,{},{:x},{:.3f},{:.3f},{},{},{},\"{}\",{}", model,
               std::hash<std::string>()(signature(*trial.group)), trial.microseconds, plan.microseconds,
               plan.workgroups, plan.threads, plan.shared_bytes, plan.describe(*trial.group), cost.family);
    for (const compiler::CostTerm& term : cost.terms)
      fmt::print(",{} {} {:.6g} {:.6g}", term.name, static_cast<int>(term.bound), term.count, term.cycles_each);
    fmt::print("\n");
  }
}

// Prints what each kernel adds to a run, and gives the time of the whole.
double profile(const std::string& label, Device& device, const Program& program) {
  Executable executable(device, program);
  executable.run();
  const std::vector<double> times = added_times(device, executable.launches());
  for (size_t i = 0; i < times.size(); ++i) {
    const Dispatch& dispatch = program.dispatches[i];
    const ir::Kernel& kernel = program.kernels[dispatch.kernel];
    fmt::print("{},{},{:.2f},{:.2f},{},{},{},\"{}\"\n", label, i, times[i], dispatch.predicted_us, kernel.workgroups,
               kernel.threads, kernel.shared_bytes, dispatch.variant);
  }
  return std::accumulate(times.begin(), times.end(), 0.0);
}

// `count` of the candidates: the first few, and then ever fewer.
std::vector<compiler::Schedule> spread(std::vector<compiler::Candidate> found, size_t count, double tolerated) {
  const double slowest = tolerated * found.front().microseconds;
  std::erase_if(found, [&](const auto& each) { return each.schedule.index() == 0 || each.microseconds > slowest; });
  std::vector<compiler::Schedule> schedules;
  for (size_t j = 0, next = 0; j < count && next < found.size(); ++j) {
    schedules.push_back(found[next].schedule);
    next = std::max(next + 1, found.size() * (j + 1) * (j + 1) / (count * count));
  }
  return schedules;
}

// Alone, a GEMV would find its weights in the cache. So each is timed by what it adds to a whole decode step.
void sweep_decode_step(const std::string& model, const ModelFile& file, Device& device, CompileOptions options,
                       size_t count) {
  constexpr size_t kTimedLaunches = 24;  // A few layers.
  const generation::DecoderSignatures signatures = generation::find_signatures(file);
  for (int i = 1; i <= std::ssize(signatures.caches); ++i)
    options.aliases.push_back({i, i, options.precision != Precision::kF32});
  const compiler::Compilation compilation(generation::make_decode_graph(file, signatures, {}, {}).graph,
                                          device.target(), options);
  const std::vector<compiler::Fusion> fusions = compilation.list_fusions();
  const std::vector<size_t> cover = cheapest_cover(fusions, compilation.last_cut());
  std::map<std::string, std::vector<compiler::Schedule>> candidates;
  std::vector<compiler::Choices> choices(count, compilation.cheapest(fusions));
  for (size_t i = 0; i < cover.size(); ++i) {
    const compiler::Fusion& fusion = fusions[cover[i]];
    if (!std::holds_alternative<compiler::GemvSchedule>(fusion.best.schedule)) continue;
    std::vector<compiler::Schedule>& schedules = candidates[fusion.signature];
    if (schedules.empty())
      schedules = spread(compiler::KernelPlanner(fusion.group, device.target()).search({}), count, 1.25);
    for (size_t j = 0; j < count; ++j) choices[j][i].schedule = schedules[j % schedules.size()];
  }
  std::vector<Program> programs(count);
  parallel_for(count, [&](size_t j) { programs[j] = compilation.build(choices[j]).value(); });
  std::vector<ir::Kernel> kernels;
  for (const Program& program : programs) {
    for (const ir::Kernel& kernel : program.kernels) {
      if (std::ranges::find(kernels, kernel) == kernels.end()) kernels.push_back(kernel);
    }
  }
  load_kernels(device, kernels);
  const Executable holder(device, programs[0]);  // Of the weights.
  for (size_t j = 0; j < count; ++j) {
    Executable executable(device, programs[j]);
    const std::span<const Launch> launches = executable.launches();
    std::vector<double> times = added_times(device, launches.first(std::min(kTimedLaunches, launches.size())));
    // The last GEMV, which makes the logits, is larger than the cache.
    size_t last = cover.size() - 1;
    while (!candidates.contains(fusions[cover[last]].signature)) --last;
    Launch alone = launches[last];
    alone.after.clear();
    times.resize(cover.size());
    times[last] = added_times(device, {&alone, 1})[0];
    for (size_t i = kTimedLaunches / 2; i < cover.size(); ++i) {
      const compiler::FusionGroup& group = fusions[cover[i]].group;
      if (times[i] == 0 || !candidates.contains(fusions[cover[i]].signature)) continue;
      const compiler::Schedule& schedule = choices[j][i].schedule;
      print_trials(model,
                   std::vector<Trial>{
                       {&group, schedule, compiler::KernelPlanner(group, device.target()).plan(schedule), times[i]}});
    }
  }
}

// Times a spread of the GEMM and attention schedules of each kernel that the rules chose, however they are predicted.
void sweep(const std::string& model, const compiler::Compilation& compilation, Device& device, size_t count,
           Measurements& done) {
  constexpr double kTolerated = 1.8;
  const std::vector<compiler::Fusion> fusions = compilation.list_fusions();
  std::vector<Trial> trials;
  for (const size_t i : cheapest_cover(fusions, compilation.last_cut())) {
    if (!done.try_emplace(fusions[i].signature).second) continue;
    compiler::KernelPlanner planner(fusions[i].group, compilation.target());
    for (const compiler::Schedule& schedule : spread(planner.search({}), count, kTolerated))
      trials.push_back({&fusions[i].group, schedule, planner.plan(schedule)});
  }
  TrialRunner(device).measure(trials);
  print_trials(model, trials);
}

void calibrate(const std::string& argument, int rounds, Measurements& measurements) {
  const size_t colon = argument.rfind(':');
  const std::string path = argument.substr(0, colon);
  Options options;
  if (colon != std::string::npos) options.batch = std::stoi(argument.substr(colon + 1));
  const Settings settings = resolve(options);
  const Engine engine(load_model_file(path), settings);
  const std::unique_ptr<Device> device = engine.device().open();
  const std::string model = fmt::format("{}:{}", std::filesystem::path(path).stem().string(), settings.batch);

  const bool has_decode = std::ranges::count(engine.file().model.signatures, "decode", &model::Signature::key) > 0;
  if (rounds < 0 && has_decode) return sweep_decode_step(model, engine.file(), *device, settings.compile, -rounds);
  const auto start = Clock::now();
  const compiler::Compilation compilation(engine.lower_graph(), device->target(), settings.compile);
  const Program untuned = compilation.build();
  const double untuned_us = profile("none," + model, *device, untuned);
  fmt::print(stderr, "{:32} none {:7.1f} us, {:3} kernels, {:4.1f} s", model, untuned_us, untuned.dispatches.size(),
             seconds_since(start));
  if (rounds < 0) sweep(model, compilation, *device, -rounds, measurements);
  if (rounds > 0) {
    const TunerOptions tuning{.passes = rounds, .report = [&](auto trials, double) { print_trials(model, trials); }};
    if (const std::optional<Program> tuned = compilation.build(tune(compilation, *device, measurements, tuning))) {
      const double tuned_us = profile("tuned," + model, *device, *tuned);
      fmt::print(stderr, "; tuned {:7.1f} us, {:3} kernels, {:4.1f} s", tuned_us, tuned->dispatches.size(),
                 seconds_since(start));
    }
  }
  fmt::print(stderr, "\n");
  std::fflush(stdout);
}

}  // namespace
}  // namespace litefuse

int main(int count, char** arguments) {
  try {
    litefuse::Measurements measurements;
    for (int i = 2; i < count; ++i) litefuse::calibrate(arguments[i], std::stoi(arguments[1]), measurements);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

// Tunes models and prints every trial as CSV, for fit_cost_model.py. Summaries go to the standard error.
//
//   litefuse_calibrate ROUNDS MODEL[:BATCH]... > trials.csv
//
// With -N as ROUNDS, it times N schedules of each GEMM and attention kernel instead.
// The LITEFUSE_* variables choose the device and the precision.

#include <chrono>
#include <filesystem>
#include <numeric>

#include "diagnostics/profiler.h"
#include "runtime/engine.h"
#include "runtime/exec/executable.h"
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

// Times a spread of the GEMM and attention schedules of each kernel that the rules chose, however they are predicted.
void sweep(const std::string& model, const compiler::Compilation& compilation, Device& device, size_t count,
           Measurements& done) {
  constexpr double kTolerated = 1.8;
  const std::vector<compiler::Fusion> fusions = compilation.list_fusions();
  std::vector<Trial> trials;
  for (const size_t i : cheapest_cover(fusions, compilation.last_cut())) {
    if (!done.try_emplace(fusions[i].signature).second) continue;
    compiler::KernelPlanner planner(fusions[i].group, compilation.target());
    std::vector<compiler::Candidate> found = planner.search({});
    const double slowest = kTolerated * found.front().microseconds;
    std::erase_if(found, [&](const auto& each) { return each.schedule.index() == 0 || each.microseconds > slowest; });
    // The first few, and then ever fewer.
    for (size_t j = 0, next = 0; j < count && next < found.size(); ++j) {
      trials.push_back({&fusions[i].group, found[next].schedule, planner.plan(found[next].schedule)});
      next = std::max(next + 1, found.size() * (j + 1) * (j + 1) / (count * count));
    }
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

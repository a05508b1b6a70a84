// Tunes models and prints every trial as CSV, for fit_cost_model.py. Summaries go to the standard error.
//
//   litefuse_calibrate ROUNDS MODEL[:BATCH]... > trials.csv
//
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
    const compiler::KernelPlan& plan = trial.plan;
    fmt::print("trial,{},{:x},{:.3f},{:.3f},{},{},{},\"{}\"", model, std::hash<std::string>()(signature(*trial.group)),
               trial.microseconds, plan.microseconds, plan.workgroups(), plan.schedule.threads, plan.shared_bytes,
               describe(*trial.group, plan));
    for (const double count : plan.work.counts) fmt::print(",{:.6g}", count);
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

#include "diagnostics/profile.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.h"
#include "diagnostics/labels.h"
#include "diagnostics/peaks.h"
#include "diagnostics/profiler.h"
#include "runtime/exec/replanning.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

using diagnostics::KernelProfile;
using diagnostics::Peaks;
using diagnostics::Profile;

std::string repeats(int64_t times) { return times == 1 ? "" : fmt::format(", {} times", times); }

KernelProfile describe_kernel(const Dispatch& dispatch, const Peaks& peaks) {
  KernelProfile kernel{.ops = op_labels(dispatch),
                       .variant = variant_label(dispatch),
                       .flops = dispatch.flops,
                       .bytes = dispatch.bytes_moved};
  using Floor = std::pair<double, std::string_view>;
  std::tie(kernel.floor_us, kernel.bound) =
      std::max({Floor{peaks.launch_us, "launch"}, Floor{kernel.flops / peaks.flops_per_us, "compute"},
                Floor{kernel.bytes / peaks.bytes_per_us, "memory"}});
  return kernel;
}

// A measured peak is at least what the model's own kernels reach. Short ones are left out, as their times are noisy.
void raise_peaks(Peaks& peaks, const Program& program, const std::vector<double>& times) {
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  for (size_t i = 0; i < times.size(); ++i) {
    if (times[i] < mean || times[i] == 0) continue;
    peaks.flops_per_us = std::max(peaks.flops_per_us, program.dispatches[i].flops / times[i]);
    peaks.bytes_per_us = std::max(peaks.bytes_per_us, program.dispatches[i].bytes_moved / times[i]);
  }
}

constexpr double kSeconds = 0.1;

void measure_runs(Engine& engine, std::span<const Bytes> inputs, Profile& profile) {
  engine.prepare();
  profile.upload_us = median_us(kSeconds, [&] {
    for (size_t i = 0; i < inputs.size(); ++i) engine.write_input(i, inputs[i].as<std::byte>());
    engine.opened_device().wait();
  });
  median_us(kSeconds, [&] { engine.run(RunMode::kTime); });  // An idle GPU takes a while to raise its clocks.
  profile.latency_us = median_us(kSeconds, [&] { engine.run(RunMode::kTime); });
  std::vector<std::byte> output;
  const double with_download_us = median_us(kSeconds, [&] {
    engine.run();
    for (size_t i = 0; i < engine.outputs().size(); ++i) {
      output.resize(std::max(output.size(), engine.outputs()[i].bytes()));
      engine.read_output(i, std::span(output).first(engine.outputs()[i].bytes()));
    }
  });
  profile.download_us = std::max(0.0, with_download_us - profile.latency_us);
}

// A graph that a run computes `visits` times.
struct TimedGraph {
  int subgraph = 0;
  std::vector<Dispatch> dispatches;
  std::vector<double> times;
  int64_t visits = 0;
};

TimedGraph time_graph(const Engine& engine, const Step& step, Peaks& peaks) {
  const LoadedProgram loaded =
      plan_and_load(engine.opened_device(), [&] { return engine.make_chooser(*step.graph).choose(); });
  const Program& program = loaded.program;
  Executable& executable = *loaded.executable;
  for (size_t i = 0; i < step.inputs.size(); ++i) executable.write_input(i, step.inputs[i].as<std::byte>());
  median_us(kSeconds / 4, [&] { executable.run_on_device(); });
  std::vector<double> times = added_times(engine.opened_device(), executable.launches());
  if (peaks.measured) raise_peaks(peaks, program, times);
  return {step.subgraph, program.dispatches, std::move(times)};
}

void add_kernels(const TimedGraph& graph, Profile& profile) {
  for (size_t i = 0; i < graph.times.size(); ++i) {
    KernelProfile& kernel = profile.kernels.emplace_back(describe_kernel(graph.dispatches[i], profile.peaks));
    kernel.subgraph = graph.subgraph;
    kernel.launches = graph.visits;
    kernel.start_us = profile.kernels_us;
    kernel.time_us = graph.times[i];
    for (double* figure : {&kernel.time_us, &kernel.flops, &kernel.bytes, &kernel.floor_us})
      *figure *= static_cast<double>(graph.visits);
    profile.kernels_us += kernel.time_us;
  }
}

}  // namespace

Profile profile_run(Engine& engine, std::span<const Bytes> inputs) {
  Profile profile{printable(engine.file().source), device_label(engine),
                  find_peaks(engine.opened_device(), engine.precision())};
  measure_runs(engine, inputs, profile);

  // A segment whose shapes change within a run is timed with its first.
  const int64_t items = engine.plan().has_fixed_shapes() ? 1 : engine.settings().batch;
  std::vector<TimedGraph> graphs;
  std::map<std::tuple<int, size_t, bool>, size_t> indices;
  engine.trace(inputs, [&](const Step& step) {
    const bool on_host = step.graph == nullptr;
    const auto [index, is_new] =
        indices.try_emplace({step.subgraph, step.first, on_host}, on_host ? profile.host.size() : graphs.size());
    if (is_new && on_host) profile.host.push_back({host_op_label(engine, step)});
    if (is_new && !on_host) graphs.push_back(time_graph(engine, step, profile.peaks));
    (on_host ? profile.host[index->second].times : graphs[index->second].visits) += items;
    if (on_host) profile.host[index->second].task = step.host_task;
  });
  for (const TimedGraph& graph : graphs) add_kernels(graph, profile);
  return profile;
}

std::string diagnostics::KernelProfile::title() const {
  std::string text;
  for (const std::string& op : ops) text += (text.empty() ? "" : " ") + op;
  return (text.empty() ? "copy" : text) + in_subgraph(subgraph) + repeats(launches);
}

std::string diagnostics::HostProfile::title() const { return fmt::format("{}{}: {}", op, repeats(times), task); }

}  // namespace litefuse

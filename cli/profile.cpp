#include "profile.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/files.h"
#include "base/text.h"
#include "commands.h"
#include "diagnostics/profiler.h"
#include "runtime/exec/executable.h"
#include "steps.h"
#include "tuning/stopwatch.h"

namespace litefuse::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string repeats(int64_t times) { return times == 1 ? "" : fmt::format(", {} times", times); }

KernelProfile describe_kernel(const Dispatch& dispatch, const Peaks& peaks) {
  KernelProfile kernel{.flops = dispatch.flops, .bytes = dispatch.bytes_moved};
  for (const Origin& op : dispatch.ops) kernel.ops.push_back(label(op));
  for (const Variant variant : dispatch.variants) kernel.variant += fmt::format("[{}] ", name(variant));
  kernel.variant += dispatch.variant;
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

void measure_runs(Engine& engine, const std::vector<Sample>& inputs, Profile& profile) {
  engine.prepare();
  profile.upload_us = median_us(kSeconds, [&] {
    for (size_t i = 0; i < inputs.size(); ++i) engine.write_input(i, inputs[i].bytes);
    engine.opened_device().wait();
  });
  Runner& runner = *engine.plan().runner;
  median_us(kSeconds, [&] { runner.run_on_device(); });  // An idle GPU takes a while to raise its clocks.
  profile.latency_us = median_us(kSeconds, [&] { runner.run_on_device(); });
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

Profile measure(const Request& request) {
  Engine engine(load_model_file(request.model), resolve(request.options));
  Profile profile{printable(request.model), printable(describe_device(engine)),
                  find_peaks(engine.opened_device(), engine.precision())};
  const std::vector<Sample> inputs =
      request.inputs.empty() ? random_samples(engine.inputs()) : read_inputs(request, engine).samples;
  measure_runs(engine, inputs, profile);

  // A segment whose shapes change within a run is timed with its first.
  const int64_t items = engine.plan().has_fixed_shapes ? 1 : engine.settings().batch;
  std::vector<TimedGraph> graphs;
  std::map<std::tuple<int, size_t, bool>, size_t> places;
  engine.trace(bytes_of(inputs), [&](const Step& step) {
    const bool on_host = step.graph == nullptr;
    const auto [place, is_new] =
        places.try_emplace({step.subgraph, step.first, on_host}, on_host ? profile.host.size() : graphs.size());
    if (is_new && on_host) profile.host.push_back({host_op(engine, step)});
    if (is_new && !on_host) graphs.push_back(time_graph(engine, step, profile.peaks));
    (on_host ? profile.host[place->second].times : graphs[place->second].visits) += items;
    if (on_host) profile.host[place->second].task = step.host_task;
  });
  for (const TimedGraph& graph : graphs) add_kernels(graph, profile);
  return profile;
}

Json to_json(const KernelProfile& kernel) {
  return {{"ops", kernel.ops},     {"variant", kernel.variant},   {"time_us", kernel.time_us},
          {"flops", kernel.flops}, {"bytes", kernel.bytes},       {"floor_us", kernel.floor_us},
          {"bound", kernel.bound}, {"subgraph", kernel.subgraph}, {"launches", kernel.launches}};
}

Json to_json(const Profile& profile) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : profile.kernels) kernels.push_back(to_json(kernel));
  Json host = Json::array();
  for (const HostProfile& step : profile.host)
    host.push_back({{"op", step.op}, {"task", step.task}, {"times", step.times}});
  const Json peaks = {{"launch_us", profile.peaks.launch_us},
                      {"flops_per_second", profile.peaks.flops_per_us * 1e6},
                      {"bytes_per_second", profile.peaks.bytes_per_us * 1e6},
                      {"measured", profile.peaks.measured}};
  return {{"model", profile.model},
          {"device", profile.device},
          {"peaks", peaks},
          {"latency_us", profile.latency_us},
          {"upload_us", profile.upload_us},
          {"download_us", profile.download_us},
          {"kernels_us", profile.kernels_us},
          {"kernels", kernels},
          {"host", host}};
}

// Chrome's trace event format, which Perfetto reads.
Json to_trace(const Profile& profile) {
  constexpr int kKernelTrack = 1;
  constexpr int kCopyTrack = 2;
  Json events = Json::array();
  const auto add_name = [&](const char* kind, int track, const std::string& text) {
    events.push_back({{"ph", "M"}, {"name", kind}, {"pid", 1}, {"tid", track}, {"args", {{"name", text}}}});
  };
  const auto add_slice = [&](const std::string& title, int track, double start, double time, const Json& details) {
    events.push_back(
        {{"ph", "X"}, {"name", title}, {"pid", 1}, {"tid", track}, {"ts", start}, {"dur", time}, {"args", details}});
  };
  add_name("process_name", kKernelTrack, profile.device);
  add_name("thread_name", kKernelTrack, "Kernels");
  add_name("thread_name", kCopyTrack, "Copies");
  add_slice("Upload", kCopyTrack, 0, profile.upload_us, Json::object());
  for (const KernelProfile& kernel : profile.kernels) {
    add_slice(kernel.title(), kKernelTrack, profile.upload_us + kernel.start_us, kernel.time_us, to_json(kernel));
  }
  add_slice("Download", kCopyTrack, profile.upload_us + profile.kernels_us, profile.download_us, Json::object());
  return {{"displayTimeUnit", "ns"}, {"traceEvents", events}};
}

void print(const Profile& profile) {
  fmt::print("Device   {}\nPeaks    {}\n\n", profile.device, describe(profile.peaks));
  fmt::print("kernel        us  share     MFLOP        KB  floor us  bound    x floor  ops; variant\n");
  double floor_us = 0;
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const KernelProfile& kernel = profile.kernels[i];
    floor_us += kernel.floor_us;
    fmt::print("{:6} {:9.2f} {:5.1f}% {:9.2f} {:9.1f} {:9.2f}  {:8} {:7.1f}  {}; {}\n", i, kernel.time_us,
               100 * kernel.time_us / profile.kernels_us, kernel.flops / 1e6, kernel.bytes / 1e3, kernel.floor_us,
               kernel.bound, kernel.time_us / kernel.floor_us, kernel.title(), kernel.variant);
  }
  fmt::print("\nKernels  {:.1f} us in all, over floors of {:.1f} us\n", profile.kernels_us, floor_us);
  if (profile.host.empty()) fmt::print("Host     nothing\n");
  for (const HostProfile& step : profile.host) fmt::print("Host     {}\n", step.title());
  fmt::print("Latency  {:.1f} us, as the host sees it\n", profile.latency_us);
  fmt::print("Copies   {:.1f} us to the device, and {:.1f} us back\n", profile.upload_us, profile.download_us);
}

}  // namespace

std::string KernelProfile::title() const {
  std::string text;
  for (const std::string& op : ops) text += (text.empty() ? "" : " ") + op;
  return (text.empty() ? "copy" : text) + in_subgraph(subgraph) + repeats(launches);
}

std::string HostProfile::title() const { return fmt::format("{}{}: {}", op, repeats(times), task); }

std::string describe(const Peaks& peaks) {
  return fmt::format("{:.2f} us a launch; {:.3g} TFLOP/s and {:.0f} GB/s, {}", peaks.launch_us,
                     peaks.flops_per_us / 1e6, peaks.bytes_per_us / 1e3,
                     peaks.measured ? "the best that litefuse reached" : "the hardware's");
}

void profile(const Request& request) {
  protect(request.model, request.trace);
  protect(request.model, request.html);
  if (!request.trace.empty() && request.trace == request.html) reject("--trace and --html name the same file");
  const Profile measured = measure(request);
  if (request.json) {
    fmt::print("{}\n", to_json(measured).dump());
  } else {
    print(measured);
  }
  if (!request.trace.empty()) replace_file(request.trace, to_trace(measured).dump());
  if (!request.html.empty()) replace_file(request.html, profile_page(measured));
}

}  // namespace litefuse::cli

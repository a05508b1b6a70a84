#include <algorithm>
#include <charconv>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "commands.h"
#include "tuning/stopwatch.h"

namespace litefuse::cli {
namespace {

constexpr double kWarmUpMicroseconds = 2e5;  // An idle GPU takes a while to raise its clocks.
constexpr double kTimedMicroseconds = 2.5e5;
constexpr size_t kMinRuns = 5;

Shape parse_shape(const std::string& text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || (next != end && *next != ','))
      reject("\"{}\" is not a shape such as 1,224,224,3", text);
    if (next == end) return shape;
    at = next;
  }
}

size_t find_input(const Engine& engine, const std::string& name) {
  for (size_t i = 0; i < engine.inputs().size(); ++i) {
    const IoTensor& port = engine.inputs()[i];
    if (port.key == name || engine.file().main().tensors[port.tensor].name == name) return i;
  }
  reject("{} has no input \"{}\"", engine.file().source, name);
}

void resize_inputs(const Request& request, Engine& engine) {
  if (request.shapes.empty()) return;
  const std::vector<std::string>& names = request.shaped_inputs;
  const size_t count = names.empty() ? engine.inputs().size() : names.size();
  if (request.shapes.size() != count)
    reject("--input_layer_shape gives {} shapes for {} inputs", request.shapes.size(), count);
  for (size_t i = 0; i < count; ++i)
    engine.resize_input(names.empty() ? i : find_input(engine, names[i]), parse_shape(request.shapes[i]));
}

struct Timing {
  double median_us = 0;
  size_t runs = 0;
};

Timing measure(size_t runs, const std::function<void()>& work) {
  std::vector<double> times;
  double total = 0;
  while (runs > 0 ? times.size() < runs : times.size() < kMinRuns || total < kTimedMicroseconds) {
    const Stopwatch watch;
    work();
    times.push_back(watch.microseconds());
    total += times.back();
  }
  std::sort(times.begin(), times.end());
  return {(times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2, times.size()};
}

}  // namespace

void bench(const Request& request) {
  protect(request.model, request.output);
  const Stopwatch reading;
  const std::shared_ptr<const ModelFile> file = load_model_file(request.model);
  const double read_ms = reading.milliseconds();
  const Stopwatch opening;
  Engine engine(file, resolve(request.options));
  const double driver_start_ms = opening.milliseconds();
  resize_inputs(request, engine);
  const std::vector<Sample> inputs =
      request.inputs.empty() ? random_samples(engine.inputs()) : read_inputs(request, engine).samples;

  const Stopwatch preparing;
  engine.prepare();
  std::vector<std::vector<std::byte>> outputs(engine.outputs().size());
  const auto host_to_host = [&] {
    for (size_t i = 0; i < inputs.size(); ++i) engine.write_input(i, inputs[i].bytes);
    engine.run();
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].resize(engine.outputs()[i].bytes());
      engine.read_output(i, outputs[i]);
    }
  };
  host_to_host();
  const double first_result_ms = read_ms + driver_start_ms + preparing.milliseconds();

  const Plan& plan = engine.plan();
  const Stopwatch warming;
  for (int run = 0; request.warm_up_runs ? run < *request.warm_up_runs : warming.microseconds() < kWarmUpMicroseconds;
       ++run) {
    plan.runner->run_on_device();
  }
  const Timing latency = measure(request.runs, [&] { plan.runner->run_on_device(); });
  const Timing end_to_end = measure(request.runs, host_to_host);
  if (!request.output.empty()) write_outputs(engine, request.output);
  const Tune level = engine.target() != nullptr ? engine.settings().tune : Tune::kNone;

  if (request.json) {
    const nlohmann::ordered_json result = {
        {"model", printable(request.model)},
        {"device", printable(engine.device().name)},
        {"backend", engine.device().backend},
        {"precision", name(engine.precision())},
        {"batch", request.options.batch},
        {"tune", name(level)},
        {"tuning", level == Tune::kNone ? "" : printable(describe_tuning(plan.tuning))},
        {"kernels", plan.kernels},
        {"replay", plan.runner->description()},
        {"arena_bytes", plan.arena_bytes},
        {"first_result_ms", first_result_ms},
        {"read_ms", read_ms},
        {"driver_start_ms", driver_start_ms},
        {"runs", latency.runs},
        {"latency_us", latency.median_us},
        {"end_to_end_us", end_to_end.median_us},
    };
    fmt::print("{}\n", result.dump());
    return;
  }
  fmt::print("Device        {}\n", describe_device(engine));
  if (level != Tune::kNone) fmt::print("Tuning        {}: {}\n", name(level), describe_tuning(plan.tuning));
  fmt::print("Kernels       {} ({})\n", plan.kernels, plan.runner->description());
  fmt::print("Arena         {} bytes\n", plan.arena_bytes);
  fmt::print("First result  {:.0f} ms, of which the driver's start took {:.0f}\n", first_result_ms, driver_start_ms);
  fmt::print("Latency       {:.1f} us at batch {}, the median of {} runs\n", latency.median_us, request.options.batch,
             latency.runs);
  fmt::print("End to end    {:.1f} us, from host array to host array\n", end_to_end.median_us);
}

}  // namespace litefuse::cli

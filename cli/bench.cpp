#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "bench_json.h"
#include "commands.h"
#include "litefuse/lm.h"
#include "tensor/shape.h"
#include "tensors.h"
#include "tuning/stopwatch.h"

namespace litefuse::cli {
namespace {

constexpr double kWarmUpMicroseconds = 2e5;  // An idle GPU takes a while to raise its clocks.
constexpr double kTimedMicroseconds = 2.5e5;
constexpr size_t kMinRuns = 5;

size_t find_input(const Session& session, const std::string& name) {
  for (size_t i = 0; i < session.inputs().size(); ++i) {
    const TensorInfo info = session.inputs()[i];
    if (info.name == name || details_of(session, info).name == name) return i;
  }
  reject("{} has no input \"{}\"", session.model().source(), name);
}

void resize_inputs(const Request& request, Session& session) {
  if (request.shapes.empty()) return;
  const std::vector<std::string>& names = request.shaped_inputs;
  const size_t count = names.empty() ? session.inputs().size() : names.size();
  if (request.shapes.size() != count)
    reject("--input_layer_shape gives {} shapes for {} inputs", request.shapes.size(), count);
  for (size_t i = 0; i < count; ++i)
    session.resize_input(names.empty() ? i : find_input(session, names[i]), parse_shape(request.shapes[i]));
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
  const Model model = Model::from_file(request.model);
  const double read_ms = reading.milliseconds();
  const bool asks_for_one_signature = !request.signature.empty() || !request.inputs.empty() ||
                                      !request.output.empty() || !request.shapes.empty() ||
                                      !request.named_shapes.empty() || request.options.batch != 1;
  if (!asks_for_one_signature && lm::is_language_model(model)) return bench_language_model(request, model, read_ms);
  const Stopwatch opening;
  Session session = open_session(request, model, request.options);
  const double driver_start_ms = opening.milliseconds();
  resize_inputs(request, session);
  const diagnostics::Inputs inputs = given_or_random_inputs(request, session);

  const Stopwatch preparing;
  session.prepare();
  std::vector<std::vector<std::byte>> outputs;
  const auto host_to_host = [&] {
    for (size_t i = 0; i < inputs.size(); ++i) session.set_input(i, inputs[i]);
    session.run();
    if (outputs.empty() || !session.has_fixed_shapes()) {
      outputs.clear();
      for (const TensorInfo& output : session.outputs()) outputs.emplace_back(output.bytes);
    }
    for (size_t i = 0; i < outputs.size(); ++i) session.get_output(i, outputs[i]);
  };
  host_to_host();
  const double first_result_ms = read_ms + driver_start_ms + preparing.milliseconds();

  const diagnostics::LoadedDetails loaded = diagnostics::describe_loaded(session);
  const Stopwatch warming;
  for (int run = 0; request.warm_up_runs ? run < *request.warm_up_runs : warming.microseconds() < kWarmUpMicroseconds;
       ++run) {
    diagnostics::run_on_device(session);
  }
  const Timing latency = measure(request.runs, [&] { diagnostics::run_on_device(session); });
  const Timing end_to_end = measure(request.runs, host_to_host);
  if (!request.output.empty()) write_outputs(session, request.output);

  if (request.json) {
    const BenchTimes times{first_result_ms, read_ms,           driver_start_ms,
                           latency.runs,    latency.median_us, end_to_end.median_us};
    fmt::print("{}\n", bench_json(request, session.device(), session.precision(), loaded, times).dump());
    return;
  }
  fmt::print("Device        {}\n", diagnostics::describe_device(session));
  if (!loaded.tuning.empty()) fmt::print("Tuning        {}: {}\n", loaded.tune, loaded.tuning);
  fmt::print("Kernels       {} ({})\n", loaded.kernels, loaded.replay);
  fmt::print("Arena         {} bytes\n", loaded.arena_bytes);
  fmt::print("First result  {:.0f} ms, of which the driver's start took {:.0f}\n", first_result_ms, driver_start_ms);
  fmt::print("Latency       {:.1f} us at batch {}, the median of {} runs\n", latency.median_us, request.options.batch,
             latency.runs);
  fmt::print("End to end    {:.1f} us, from host array to host array\n", end_to_end.median_us);
}

}  // namespace litefuse::cli

// `litefuse bench` on a language model.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bench_json.h"
#include "commands.h"
#include "litefuse/lm.h"
#include "tuning/stopwatch.h"

namespace litefuse::cli {
namespace {

constexpr int64_t kPromptTokens = 128;
constexpr int64_t kDecodeTokens = 64;
constexpr double kWarmUpSeconds = 0.2;  // An idle GPU takes a while to raise its clocks.
constexpr double kTimedSeconds = 0.5;

double median(std::vector<lm::Timing> timings, double lm::Timing::*seconds) {
  std::ranges::sort(timings, {}, seconds);
  return (timings[(timings.size() - 1) / 2].*seconds + timings[timings.size() / 2].*seconds) / 2;
}

}  // namespace

void bench_language_model(const Request& request, const Model& model, double read_ms) {
  const Stopwatch opening;
  const lm::Engine engine(model, request.options);
  const double driver_start_ms = opening.milliseconds();
  // A small cache is shared out in the same proportion.
  const int64_t decode_tokens = std::clamp<int64_t>(engine.max_tokens() / 3, 1, kDecodeTokens);
  const int64_t prompt_tokens = std::min(kPromptTokens, engine.max_tokens() - decode_tokens);
  lm::Sequence sequence(engine);
  lm::time_generation(sequence, prompt_tokens, 1);
  const double first_result_ms = read_ms + opening.milliseconds();

  const auto generate = [&] { return lm::time_generation(sequence, prompt_tokens, decode_tokens); };
  const Stopwatch warming;
  for (int run = 0; request.warm_up_runs ? run < *request.warm_up_runs : warming.seconds() < kWarmUpSeconds; ++run)
    generate();
  std::vector<lm::Timing> timings;
  for (const Stopwatch timed; request.runs > 0 ? std::ssize(timings) < request.runs : timed.seconds() < kTimedSeconds;)
    timings.push_back(generate());
  const double prefill_rate = static_cast<double>(prompt_tokens) / median(timings, &lm::Timing::prefill_seconds);
  const double decode_rate = static_cast<double>(decode_tokens) / median(timings, &lm::Timing::decode_seconds);
  const double first_token_ms = 1e3 * median(timings, &lm::Timing::first_token_seconds);
  const diagnostics::LoadedDetails loaded = engine.describe_loaded();
  const DeviceInfo device = engine.device();

  if (request.json) {
    const BenchTimes times{first_result_ms, read_ms,           driver_start_ms,
                           timings.size(),  1e6 / decode_rate, 1e6 / decode_rate};
    nlohmann::ordered_json result = bench_json(request, device, engine.precision(), loaded, times);
    result.update({
        {"prompt_tokens", prompt_tokens},
        {"decode_tokens", decode_tokens},
        {"first_token_ms", first_token_ms},
        {"prefill_tokens_per_s", prefill_rate},
        {"decode_tokens_per_s", decode_rate},
    });
    fmt::print("{}\n", result.dump());
    return;
  }
  fmt::print("Device        {} ({} {}, {})\n", printable(device.name), device.backend, device.index,
             engine.precision());
  fmt::print("Kernels       {} for each token ({})\n", loaded.kernels, loaded.replay);
  fmt::print("First result  {:.0f} ms, of which the driver's start took {:.0f}\n", first_result_ms, driver_start_ms);
  fmt::print("Prefill       {:.0f} tokens/s over {} tokens; the first new one comes after {:.2f} ms\n", prefill_rate,
             prompt_tokens, first_token_ms);
  fmt::print("Decode        {:.1f} tokens/s over {} tokens, the median of {} runs\n", decode_rate, decode_tokens,
             timings.size());
}

}  // namespace litefuse::cli

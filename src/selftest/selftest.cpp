#include "selftest/selftest.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "reference/reference.h"
#include "runtime/exec/replanning.h"
#include "selftest/cases.h"
#include "selftest/comparison.h"
#include "selftest/options.h"
#include "tuning/stopwatch.h"

namespace litefuse::test {
namespace {

constexpr size_t kMaxWorkers = 8;  // Each has a queue on the device. Most of their time goes to the driver's compiler.

struct Entry {
  std::string name;  // With its family's.
  Case definition;
};

// In a fixed order that mixes the families, so that a run which is cut short has still met them all.
std::vector<Entry> select_cases(const std::string& text) {
  const std::vector<std::pair<const char*, std::vector<Case>>> families = {
      {"convolutions", convolution_cases()}, {"matmuls", matmul_cases()},
      {"elementwise", elementwise_cases()},  {"reductions", reduction_cases()},
      {"movements", movement_cases()},       {"blocks", block_cases()},
      {"attention", attention_cases()},      {"edges", edge_cases()},
      {"non_finite", non_finite_cases()},    {"random", random_cases(kRandomGraphs)},
      {"exact", exact_cases(kRandomGraphs)},
  };
  std::vector<Entry> entries;
  for (const auto& [family, cases] : families) {
    for (const Case& each : cases) {
      std::string name = fmt::format("{}/{}", family, each.name);
      if (name.find(text) != std::string::npos) entries.push_back({std::move(name), each});
    }
  }
  if (entries.empty()) reject("no case has \"{}\" in its name", text);
  Random random(0);
  for (int64_t i = 1; i < std::ssize(entries); ++i) std::swap(entries[i], entries[random.between(0, i)]);
  return entries;
}

// What is wrong, or nothing.
std::string try_case(Device& device, const Net& net, const CompileOptions& options) {
  Data data{inputs_for(net, options.precision)};
  data.outputs = reference::run(net.graph(), data.inputs);
  try {
    const LoadedProgram loaded =
        plan_and_load(device, [&] { return compile(net.graph(), device.target(), options); }, {.poison = true});
    const std::string fault = run_and_compare(*loaded.executable, data, tolerance(options.precision));
    return fault.empty() ? "" : fault + describe(loaded.program);
  } catch (const RunError& error) {
    return error.what();
  } catch (const InternalError& error) {
    return error.what();
  }
}

}  // namespace

diagnostics::SelftestResult run_selftest(const FoundDevice& found, std::optional<Precision> precision,
                                         std::optional<Storage> storage,
                                         const diagnostics::SelftestOptions& selection) {
  const std::vector<Entry> entries = select_cases(selection.cases);
  const size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<std::unique_ptr<Device>> devices(selection.announce ? 1 : std::min({cores, kMaxWorkers, entries.size()}));
  for (std::unique_ptr<Device>& device : devices) device = found.open();
  const Target target = devices[0]->target();
  if (storage) check_storage(target, *storage);

  diagnostics::SelftestResult result{.cases = entries.size()};
  std::mutex mutex;
  const auto run = [&](std::unique_ptr<Device>& device, const Entry& entry) {
    const uint64_t seed = seed_of(entry.definition.name);
    Net net(seed);
    net.output(entry.definition.build(net));
    Random random(~seed);
    CompileOptions options = draw_options(net.graph(), target, random, precision, storage);
    if (!can_match(net, options)) options.variant.reset();
    if (selection.announce) selection.announce(fmt::format("{} {}", entry.name, describe(options)));
    // A refused kernel narrows the target, which must not change the cases after it.
    device->set_target(target);
    const std::string fault = try_case(*device, net, options);
    const std::scoped_lock lock(mutex);
    if (fault.empty()) {
      ++result.passed;
      return;
    }
    result.failures.push_back({entry.name, fmt::format("{}: {}", describe(options), fault)});
    try {
      device = found.open();     // It may have been lost.
    } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): the cases after this one then say so.
    }
  };

  const Stopwatch watch;
  std::atomic<size_t> next = 0;
  parallel_for(devices.size(), [&](size_t worker) {
    try {
      for (size_t i = next++; i < entries.size() && watch.seconds() < selection.seconds; i = next++) {
        check_interrupt();
        run(devices[worker], entries[i]);
      }
    } catch (...) {
      next = entries.size();
      throw;
    }
  });
  result.seconds = watch.seconds();
  std::ranges::sort(result.failures, {}, &diagnostics::SelftestResult::Failure::name);
  return result;
}

}  // namespace litefuse::test

#include "ops/trials.h"

#include <fmt/core.h>

#include "base/files.h"
#include "selftest/options.h"

namespace litefuse::test {

int exhaustive_seeds() { return std::stoi(environment("LITEFUSE_TEST_ALL").value_or("0")); }

std::vector<Trial> all_trials(const Graph& graph, int seeds) {
  std::vector<Trial> trials;
  for (const TestDevice& device : test_devices()) {
    for (const Precision precision : {Precision::kF32, Precision::kF32F16, Precision::kF16}) {
      // A device that stands in for another target adds only new tilings.
      const bool stands_in = device.target.name != device.device->target().name;
      for (const Storage storage : stands_in ? std::vector{Storage::kBuffer} : storages_of(device.target)) {
        for (const auto variant :
             stands_in ? std::vector<std::optional<Variant>>(1) : variants_for(graph, device.target, precision)) {
          trials.push_back({&device, options_for(precision, storage, variant, 0)});
        }
      }
      for (int seed = 1; seed <= seeds; ++seed)
        trials.push_back({&device, options_for(precision, Storage::kBuffer, {}, seed)});
    }
  }
  return trials;
}

std::vector<Trial> sampled_trials(const Graph& graph, Random random) {
  const auto draw = [&](const TestDevice& device) -> Trial {
    return {&device, draw_options(graph, device.target, random)};
  };
  std::vector<Trial> trials;
  const std::vector<TestDevice>& devices = test_devices();
  for (const TestDevice& device : devices) {
    if (random.one_in(device.sampling)) trials.push_back(draw(device));
  }
  if (trials.empty()) trials.push_back(draw(devices[random.between(0, std::ssize(devices) - 1)]));
  return trials;
}

std::string describe(const Trial& trial) {
  return fmt::format("on {} {}", trial.device->name, describe(trial.options));
}

}  // namespace litefuse::test

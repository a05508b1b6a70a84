#include "ops/trials.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/fusion/op_kinds.h"
#include "runtime/settings.h"

namespace litefuse::test {
namespace {

const std::vector<Precision> kPrecisions = {Precision::kF32, Precision::kF32F16, Precision::kF16};

std::vector<std::optional<Variant>> variants_for(const Graph& graph, const Target& target, Precision precision) {
  std::vector<std::optional<Variant>> variants = {std::nullopt};
  if (std::ranges::none_of(graph.ops, compiler::is_contraction)) return variants;
  variants.insert(variants.end(), {Variant::kDirect, Variant::kBlocked, Variant::kTiled, Variant::kWinograd});
  if (target.matrix && target.arithmetic.float_mma_sums && precision != Precision::kF32)
    variants.emplace_back(Variant::kMatrix);
  variants.emplace_back(Variant::kPipelined);
  if (target.constant_space_bytes > 0) variants.emplace_back(Variant::kConstantWeights);
  if (target.image_support(Storage::kTexture2d) != nullptr) variants.emplace_back(Variant::kTextureWeights);
  return variants;
}

CompileOptions options_for(Precision precision, Storage storage, std::optional<Variant> variant, int64_t seed) {
  return {.precision = precision,
          .storage = storage,
          .variant = variant,
          .stores_io_too = storage != Storage::kBuffer,
          .shuffle_seed = static_cast<uint64_t>(seed)};
}

}  // namespace

std::vector<Trial> all_trials(const Graph& graph, int seeds) {
  std::vector<Trial> trials;
  for (const TestDevice& device : test_devices()) {
    for (const Precision precision : kPrecisions) {
      // A device that stands in for another target adds only new tilings.
      const bool stands_in = device.target.name != device.device->target().name;
      for (const Storage storage : stands_in ? std::vector{Storage::kBuffer} : storages_of(device)) {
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
    const Precision precision = random.pick(kPrecisions);
    const Storage storage = random.pick(storages_of(device));
    const std::optional<Variant> variant =
        random.one_in(2) ? random.pick(variants_for(graph, device.target, precision)) : std::nullopt;
    return {&device, options_for(precision, storage, variant, random.one_in(3) ? 0 : random.between(1, 99))};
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
  const CompileOptions& options = trial.options;
  return fmt::format("on {} in {} with {}, variant {} and seed {}", trial.device->name, name(options.precision),
                     name(options.storage.value_or(Storage::kBuffer)), options.variant ? name(*options.variant) : "any",
                     options.shuffle_seed);
}

}  // namespace litefuse::test

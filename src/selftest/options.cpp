#include "selftest/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/fusion/op_kinds.h"
#include "runtime/settings.h"

namespace litefuse::test {

std::vector<Storage> storages_of(const Target& target) {
  std::vector<Storage> storages = {Storage::kBuffer};
  for (const ImageSupport& support : target.images) storages.push_back(support.storage);
  return storages;
}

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

CompileOptions draw_options(const Graph& graph, const Target& target, Random& random,
                            std::optional<Precision> precision, std::optional<Storage> storage) {
  const Precision drawn = precision.value_or(static_cast<Precision>(random.between(0, 2)));
  const Storage place = storage.value_or(random.pick(storages_of(target)));
  const std::optional<Variant> variant =
      random.one_in(2) ? random.pick(variants_for(graph, target, drawn)) : std::nullopt;
  return options_for(drawn, place, variant, random.one_in(3) ? 0 : random.between(1, 99));
}

bool can_match(const Net& net, const CompileOptions& options) {
  const auto is_finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  return options.variant != Variant::kWinograd || std::ranges::all_of(net.input_values(), is_finite);
}

std::string describe(const CompileOptions& options) {
  return fmt::format("in {} with {}, variant {} and seed {}", name(options.precision),
                     name(options.storage.value_or(Storage::kBuffer)), options.variant ? name(*options.variant) : "any",
                     options.shuffle_seed);
}

}  // namespace litefuse::test

#include "tensor/fp16.h"

#include <algorithm>
#include <cstdint>

#include "base/half.h"

namespace litefuse {
namespace {

constexpr const char* kWiden = "widen_fp16";

template <typename From, typename To, typename Convert>
Bytes::Recipe convert_each(const char* name, const Bytes& source, const Convert& convert) {
  const auto produce = [source, convert](size_t offset, std::span<std::byte> out) {
    const Bytes part = source.part(offset / sizeof(To) * sizeof(From), out.size() / sizeof(To) * sizeof(From));
    std::ranges::transform(part.as<From>(), reinterpret_cast<To*>(out.data()), convert);
  };
  return {.name = name,
          .sources = {source},
          .size = source.size() / sizeof(From) * sizeof(To),
          .unit = sizeof(To),
          .produce = produce};
}

}  // namespace

Bytes widen_fp16(const Bytes& fp16) {
  Bytes::Recipe recipe = convert_each<uint16_t, float>(kWiden, fp16, [](uint16_t bits) { return half_to_float(bits); });
  recipe.holds_fp16_values = true;
  return Bytes(std::move(recipe));
}

Bytes narrow_to_fp16(const Bytes& floats) {
  const Bytes::Recipe* recipe = floats.recipe();
  if (recipe != nullptr && recipe->name == kWiden) return recipe->sources[0];
  if (recipe != nullptr && recipe->name == "concatenate") {
    std::vector<Bytes> parts = recipe->sources;
    for (Bytes& part : parts) part = narrow_to_fp16(part);
    return concatenate(std::move(parts));
  }
  return Bytes(convert_each<float, uint16_t>("narrow_to_fp16", floats, [](float x) { return float_to_half(x); }));
}

}  // namespace litefuse

#include "backends/metal/describe.h"

#include <array>
#include <utility>

#include "backends/metal/api.h"
#include "target/named_targets.h"
#include "target/vendors.h"

namespace litefuse::metal {
namespace {

// Metal does not tell how many cores a GPU has. These are typical of each tier, and only steer the choice of tiles.
int estimate_cores(const std::string& name) {
  constexpr auto kTiers = std::to_array<std::pair<const char*, int>>({{" Ultra", 64}, {" Max", 32}, {" Pro", 16}});
  for (const auto& [tier, cores] : kTiers) {
    if (name.find(tier) != std::string::npos) return cores;
  }
  return 8;
}

}  // namespace

std::optional<Target> describe(const Object& device) {
  const bool apple_silicon = device.send(kSupportsFamily, kFamilyApple7);
  if (!apple_silicon && !device.send(kSupportsFamily, kFamilyMac2)) return std::nullopt;
  // The named target holds the limits that Apple gives only in its feature set tables.
  Target target = named_target("apple");
  target.name = text_of(device.send(kName));
  target.vendor = recognize_vendor(target.name);
  target.compute_units = estimate_cores(target.name);
  target.max_shared_bytes = static_cast<int64_t>(device.send(kMaxThreadgroupMemory));
  target.max_allocation_bytes = static_cast<int64_t>(device.send(kMaxBufferLength));
  if (apple_silicon) return target;

  // On Intel's and AMD's GPUs, the width of a subgroup varies by kernel, some drivers promise more threads than they
  // run, and the constant space needs offsets that are multiples of 256.
  target.subgroup_size = 0;
  target.matrix.reset();
  target.max_workgroup_threads = 256;
  target.constant_space_bytes = 0;
  return target;
}

}  // namespace litefuse::metal

#include "compiler/schedule/schedule.h"

#include <cmath>

#include "base/hash.h"

namespace litefuse::compiler {

double noise(uint64_t variation, uint64_t choice, double spread) {
  if (variation == 0) return 1;
  constexpr uint64_t kLevels = 1024;
  const uint64_t level = hash_combine(hash_combine(hash_combine(0, variation), choice), 0) % kLevels;
  return std::pow(spread, static_cast<double>(level) / kLevels);
}

}  // namespace litefuse::compiler

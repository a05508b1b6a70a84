#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

// A kernel's predicted time as named terms, which bench/fit_cost_model.py fits to measurements.
namespace litefuse::compiler {

// Terms of one bound add up. The bounds overlap in time, so the largest counts most; serial terms come on top.
enum class Bound : uint8_t { kSerial, kLatency, kArithmetic, kCache, kMemory };

struct CostTerm {
  std::string_view name;
  Bound bound = Bound::kSerial;
  double count = 0;
  double cycles_each = 0;
};

struct CostTerms {
  std::string_view family;  // Kernels that share their coefficients.
  std::vector<CostTerm> terms;

  double cycles() const;
};

// One row of a strategy's table: the cycles that one count of a term takes, in each family.
template <size_t kFamilies>
struct CostCoefficient {
  std::string_view name;
  Bound bound;
  std::array<double, kFamilies> cycles;
};

template <size_t kFamilies, size_t kTerms>
CostTerms weigh(const std::array<CostCoefficient<kFamilies>, kTerms>& table,
                const std::array<std::string_view, kFamilies>& families, size_t family,
                const std::array<double, kTerms>& counts) {
  CostTerms cost{.family = families.at(family)};
  cost.terms.reserve(kTerms);
  for (size_t i = 0; i < kTerms; ++i)
    cost.terms.push_back({table[i].name, table[i].bound, counts[i], table[i].cycles.at(family)});
  return cost;
}

}  // namespace litefuse::compiler

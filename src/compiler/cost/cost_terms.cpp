#include "compiler/cost/cost_terms.h"

#include <array>
#include <cmath>

namespace litefuse::compiler {

double CostTerms::cycles() const {
  std::array<double, 5> bounds = {};
  for (const CostTerm& term : terms) bounds.at(static_cast<size_t>(term.bound)) += term.count * term.cycles_each;
  double cubes = 0;
  for (size_t i = 1; i < bounds.size(); ++i) cubes += bounds.at(i) * bounds.at(i) * bounds.at(i);
  return bounds[0] + std::cbrt(cubes);
}

}  // namespace litefuse::compiler

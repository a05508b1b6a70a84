#include "kernels/reduce.h"

namespace litefuse::kernels {

Accumulation reduce_axes(const Source& input, Reduction reduction, const std::vector<int64_t>& axes, ElementType type) {
  Shape reduced;
  for (const int64_t axis : axes) reduced.push_back(input.shape[axis]);
  Accumulation result{.reduction = reduction, .k_extent = element_count(reduced), .type = type};
  result.step = [=](const Value& total, const Coords& output, const Coords&, const Index& k) {
    Coords at = output;
    const Coords position = unflatten(k, reduced);
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = position[i];
    return combine(reduction, total, input.at(at));
  };
  if (reduction == Reduction::kMean) {
    const float share = 1 / static_cast<float>(result.k_extent);
    result.finish = [share](const Value& total, const Coords&) { return total * share; };
  }
  return result;
}

}  // namespace litefuse::kernels

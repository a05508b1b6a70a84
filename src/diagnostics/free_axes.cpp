#include "diagnostics/free_axes.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/text.h"
#include "runtime/ranges/range_finder.h"

namespace litefuse {
namespace {

// As a program would that ran the first shapes and then asked for the second. Throws an InputError that says why not.
Shapes share_programs(const Engine& engine, const Shapes& first, const Shapes& second) {
  RangeFinder finder;
  finder.note_first_run(first);
  LowerOptions options = engine.lower_options();
  options.input_shapes = second;
  std::shared_ptr<ShapeRange> range = finder.find(engine.instance(), options);
  // If there is none, this gives the model's own objection.
  if (!range) range = std::make_shared<ShapeRange>(engine.instance(), options);
  if (range->largest() == second) reject("the model, which takes no larger extent nearby");
  range->prepare_for(second);
  return range->largest();
}

}  // namespace

std::vector<diagnostics::FreeAxes> inspect_free_axes(const Engine& engine) {
  std::vector<diagnostics::FreeAxes> found;
  const Shapes present = engine.lower_options().input_shapes;
  for (const bool is_batch : {true, false}) {
    diagnostics::FreeAxes axes{.kind = is_batch ? "batch" : "length"};
    Shapes first = present;
    Shapes second = present;
    for (size_t i = 0; i < present.size(); ++i) {
      const model::Tensor& declared = engine.subgraph().tensors[engine.inputs()[i].tensor];
      const size_t rank = present[i].size();
      for (size_t axis = 0; axis < rank && declared.shape_signature.size() == rank; ++axis) {
        if (declared.shape_signature[axis] >= 0 || is_batch_axis(axis, rank) != is_batch) continue;
        // A file's own extent for a free axis is 1, and a range's limit would need no padding.
        const int64_t extent = std::max<int64_t>(present[i][axis], is_batch ? 3 : 1);
        const int64_t limit = range_limit(extent, is_batch);
        second[i][axis] = extent == 1 || extent == limit ? limit - 1 : extent;
        first[i][axis] = second[i][axis] + 1;
      }
    }
    if (first == second) continue;
    try {
      axes.largest_shapes = share_programs(engine, first, second);
    } catch (const InputError& error) {
      axes.problem = printable(error.what());
    }
    found.push_back(std::move(axes));
  }
  return found;
}

}  // namespace litefuse

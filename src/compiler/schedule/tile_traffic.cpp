#include "compiler/schedule/tile_plan.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace litefuse::compiler {
namespace {

// Memory moves in sectors of 32 bytes, so narrow slices of a row waste some.
int64_t bytes_in(const Region& region, const Shape& shape, int64_t size) {
  const int64_t row = std::min(region.back().extent, shape.back());
  int64_t bytes = row < shape.back() ? round_up(row * size, 32) : row * size;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) bytes *= std::min(region[axis].extent, shape[axis]);
  return bytes;
}

// What one tile reads of a tensor that lies in memory.
int64_t bytes_read(const Graph& graph, const Regions& regions, TensorId id, int64_t size) {
  const Region& region = regions.needed[id];
  const int64_t most = region.empty() ? element_count(graph.shape(id)) * size : bytes_in(region, graph.shape(id), size);
  int64_t through_readers = 0;
  for (const Op& op : graph.ops) {
    if (std::ranges::count(op.inputs, id) == 0) continue;
    // Behind a view there is no region, and a gather's spans all that it might pick.
    const bool picks = op.as<op::Gather>() != nullptr && op.inputs[0] == id;
    if (!region.empty() && !picks) return most;
    through_readers += bytes_read(graph, regions, op.output, size);
  }
  return through_readers == 0 ? most : std::min(most, through_readers);
}

void count_constants(const FusionGroup& group, const Target& target, TilePlan& plan, const Occupancy& occupancy) {
  Work& work = plan.work;
  const double workgroups_per_unit = occupancy.tiles_per_unit / real(plan.tiles_per_workgroup);
  const double streaming = occupancy.tiles_per_unit * weight_cost_factor(target, plan.schedule.weight_memory);
  for (const ConstantPlacement& placement : plan.constants.placements) {
    if (placement.image) {
      const int64_t elements = element_count(extents(plan.regions.needed[placement.tensor]));
      work[kStreamedWeightBytes] += real(elements * byte_size(placement.image->format.element)) * streaming;
    } else if (placement.form == ConstantForm::kWhole) {
      // Its section counts below, but a tile reads only some of it.
      const int64_t size = byte_size(plan.stages->roles[placement.tensor].element);
      const int64_t unread = element_count(group.graph.shape(placement.tensor)) * size -
                             bytes_read(group.graph, plan.regions, placement.tensor, size);
      work[kStreamedWeightBytes] -= real(std::max<int64_t>(unread, 0)) * streaming;
    }
  }
  for (const Section& section : plan.constants.sections) {
    if (!section.shared) {
      work[kStreamedWeightBytes] += real(section.bytes) * streaming;
    } else if (section.bytes > 0) {
      // Only the first wave loads while the kernel before is still running.
      const double later = 1 - real(plan.tiles_per_workgroup) / occupancy.waves;
      work[kSharedWeightBytes] += real(section.bytes) * workgroups_per_unit * (1 - later);
      work[kStreamedWeightBytes] += real(section.bytes) * workgroups_per_unit * later;
      if (target.is_cpu) work[kBarriers] += occupancy.waves;
      if (!target.async_copies)
        work[kMemoryTrips] += occupancy.waves * real(ceil_div(section.bytes, plan.schedule.threads * 128L));
    }
  }
}

void count_activations(const FusionGroup& group, TilePlan& plan, const Occupancy& occupancy) {
  const std::vector<Role>& roles = plan.stages->roles;
  for (TensorId id = 0; id < static_cast<TensorId>(roles.size()); ++id) {
    const Region& region = plan.regions.needed[id];
    if (region.empty() || (group.graph.is_constant(id) && !group.locations[id].is_shared)) continue;
    if (roles[id].written) {
      const int64_t bytes = bytes_in(region, group.graph.shape(id), byte_size(group.locations[id].element));
      plan.work[kWrittenBytes] += real(bytes) * occupancy.tiles_per_unit;
    } else if (roles[id].outside) {
      const int64_t size = byte_size(roles[id].element);
      const int64_t bytes = roles[id].shared ? bytes_in(region, group.graph.shape(id), size)
                                             : bytes_read(group.graph, plan.regions, id, size);
      plan.work[kReadBytes] += real(bytes) * occupancy.tiles_per_unit;
    }
  }
  const double all = count_activation_bytes(group);
  plan.work[kUncachedBytes] = all > kCacheBytes ? all : 0;
}

}  // namespace

void count_traffic(const FusionGroup& group, const Target& target, TilePlan& plan, const Occupancy& occupancy) {
  count_constants(group, target, plan, occupancy);
  count_activations(group, plan, occupancy);
}

}  // namespace litefuse::compiler

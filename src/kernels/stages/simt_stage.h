#pragma once

#include "kernels/access/source.h"
#include "kernels/access/tile.h"
#include "kernels/accumulation.h"

// SIMT stages: each thread computes a small register block of a box, alone or with a few others.
namespace litefuse::kernels {

// How the threads of a split-K merge their partial sums.
enum class Merge : uint8_t {
  kScratch,        // Through shared memory. Neighbouring threads take different outputs.
  kScratchAlongK,  // Likewise, but neighbours take the same output, for data whose K is contiguous.
  kShuffle,        // Within a subgroup.
};

// For coalesced reads of a transposed tensor: this many adjacent threads step along `axis`, not the last axis.
struct SideBySide {
  int axis = 0;
  int64_t threads = 1;
};

struct SimtSchedule {
  Shape block;        // Outputs for each thread. It divides the box.
  int64_t split = 1;  // Split-K: threads for each block.
  Merge merge = Merge::kScratch;
  int64_t run = 1;     // Consecutive elements of K that a thread takes at once.
  int64_t unroll = 1;  // Runs in one iteration of the main loop.
  int64_t merge_lanes = 1;
  int subgroup_size = 0;
  bool loads_first = false;  // A short map issues all its loads before any store, to overlap their latency.
  SideBySide side_by_side;   // In a map.
};

// Distributes `count` items over the workgroup's threads.
void for_each_item(KernelBuilder& k, int64_t count, int64_t unroll, const std::function<void(const Index&)>& body);

void map_stage(KernelBuilder& k, const Box& box, const SimtSchedule& schedule, const Source& source, const Sink& sink);

// `scratch` has one axis more than the box, for the split. It is needed only to merge through shared memory.
void accumulate_stage(KernelBuilder& k, const Box& box, const SimtSchedule& schedule, const Accumulation& accumulation,
                      const Tile& scratch, const Sink& sink);

// Stores the totals of one part of a split.
Sink write_partial(KernelBuilder& k, const Tile& scratch, const Index& part);

// Waits for the partial totals, and finishes them. Only the reduction and the finish of `accumulation` are used.
void merge_partials(KernelBuilder& k, const Box& box, int64_t lanes, const Accumulation& accumulation,
                    const Tile& scratch, const Sink& sink);

// Runs `body` for each tap of the window, with up to `unroll` copies of it in a row.
void for_each_tap(KernelBuilder& k, const Shape& window, int64_t unroll, Values& state,
                  const std::function<void(const Coords&)>& body);

}  // namespace litefuse::kernels

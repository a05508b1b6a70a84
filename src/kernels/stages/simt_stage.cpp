#include "kernels/stages/simt_stage.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kMergeUnroll = 16;

Shape count_blocks(const Box& box, const Shape& block) {
  Shape counts = box.extent;
  for (size_t axis = 0; axis < counts.size(); ++axis) counts[axis] /= block[axis];
  return counts;
}

// The coordinates of every output in a block, in row-major order.
std::vector<Coords> block_outputs(const Box& box, const Shape& block, const Index& item, SideBySide side = {}) {
  Shape counts = count_blocks(box, block);
  counts[side.axis] /= side.threads;
  Coords first = unflatten(item / side.threads, counts);
  first[side.axis] = first[side.axis] * side.threads + item % side.threads;
  for (size_t axis = 0; axis < first.size(); ++axis) first[axis] = first[axis] * block[axis] + box.origin[axis];
  std::vector<Coords> outputs;
  outputs.reserve(element_count(block));
  for (int64_t i = 0; i < element_count(block); ++i) outputs.push_back(add(unflatten(i, block), first));
  return outputs;
}

void write_rows(const std::vector<Coords>& outputs, const Values& values, size_t lanes, const Sink& sink) {
  for (size_t i = 0; i < outputs.size(); i += lanes) sink(outputs[i], std::span(values).subspan(i, lanes));
}

Coords with_part(const Index& part, Coords at) {
  at.insert(at.begin(), part);
  return at;
}

// The totals over this thread's part of K: every `split`-th run.
Values accumulate_block(KernelBuilder& k, const SimtSchedule& schedule, const Accumulation& accumulation,
                        const std::vector<Coords>& outputs, const Index& part) {
  Values totals(outputs.size(), identity(accumulation.reduction, accumulation.type));
  const int64_t k_extent = accumulation.k_extent;
  const int64_t runs = ceil_div(k_extent, schedule.run);
  const int64_t stride = schedule.split * schedule.run;
  const auto take_run = [&](const Coords& tap, const Index& iteration) {
    const Index run = iteration * schedule.split + part;
    for (int64_t i = 0; i < schedule.run; ++i) {
      const Value counts = run * schedule.run + i < k_extent;
      if (counts.is(0)) break;
      const Index index = clamp(run, 0, runs - 1) * schedule.run + i;
      for (size_t o = 0; o < outputs.size(); ++o) {
        totals[o] = select(counts, accumulation.step(totals[o], outputs[o], tap, index), totals[o]);
      }
    }
  };
  const int64_t iterations = std::max<int64_t>(ceil_div(k_extent, stride), 1);
  for_each_tap(k, accumulation.window, schedule.unroll / iterations, totals, [&](const Coords& tap) {
    k.loop(k_extent / stride, schedule.unroll, totals, [&](const Index& iteration) { take_run(tap, iteration); });
    if (k_extent % stride != 0) take_run(tap, k_extent / stride);
  });
  return totals;
}

void finish_block(const Accumulation& accumulation, const std::vector<Coords>& outputs, Values totals, size_t lanes,
                  const Sink& sink) {
  for (size_t o = 0; o < outputs.size(); ++o) totals[o] = accumulation.finish(totals[o], outputs[o]);
  write_rows(outputs, totals, lanes, sink);
}

void accumulate_with_shuffles(KernelBuilder& k, const Box& box, const SimtSchedule& schedule,
                              const Accumulation& accumulation, const Sink& sink) {
  const int64_t blocks = element_count(count_blocks(box, schedule.block));
  const int64_t subgroup = schedule.subgroup_size;
  const Index part = k.thread_id() % schedule.split;
  k.loop(ceil_div(blocks * schedule.split, k.threads()), 1, [&](const Index& pass) {
    const Index block = (pass * k.threads() + k.thread_id()) / schedule.split;
    // The guard is uniform across a subgroup, since all its threads must take part in shuffles.
    k.when(pass * k.threads() + k.thread_id() / subgroup * subgroup < blocks * schedule.split, [&] {
      const std::vector<Coords> outputs = block_outputs(box, schedule.block, clamp(block, 0, blocks - 1));
      Values totals = accumulate_block(k, schedule, accumulation, outputs, part);
      for (int distance = 1; distance < schedule.split; distance *= 2) {
        for (Value& total : totals) total = combine(accumulation.reduction, total, k.shuffle_xor(total, distance));
      }
      k.when(part < 1 && block < blocks,
             [&] { finish_block(accumulation, outputs, totals, schedule.block.back(), sink); });
    });
  });
}

void for_each_tap_from(KernelBuilder& k, const Shape& window, int64_t unroll, Values& state, const Coords& outer,
                       const std::function<void(const Coords&)>& body) {
  const size_t axis = outer.size();
  if (axis == window.size()) return body(outer);
  const int64_t inner_taps = dense_strides(window)[axis];
  k.loop(window[axis], std::max<int64_t>(unroll / inner_taps, 1), state, [&](const Index& index) {
    Coords tap = outer;
    tap.push_back(index);
    for_each_tap_from(k, window, unroll, state, tap, body);
  });
}

}  // namespace

void for_each_item(KernelBuilder& k, int64_t count, int64_t unroll, const std::function<void(const Index&)>& body) {
  const auto run_pass = [&](const Index& pass) {
    const Index item = pass * k.threads() + k.thread_id();
    k.when(item < count, [&] { body(clamp(item, 0, count - 1)); });
  };
  if (unroll == 1) return k.loop(ceil_div(count, k.threads()), 1, run_pass);
  // The last pass is peeled, so that the others need no guard.
  k.loop(count / k.threads(), unroll, run_pass);
  run_pass(count / k.threads());
}

void for_each_tap(KernelBuilder& k, const Shape& window, int64_t unroll, Values& state,
                  const std::function<void(const Coords&)>& body) {
  for_each_tap_from(k, window, unroll, state, {}, body);
}

void map_stage(KernelBuilder& k, const Box& box, const SimtSchedule& schedule, const Source& source, const Sink& sink) {
  const int64_t count = element_count(count_blocks(box, schedule.block));
  const int64_t passes = ceil_div(count, k.threads());
  for (int64_t pass = 0; schedule.loads_first && passes > 1 && passes <= schedule.unroll && pass < passes; ++pass) {
    const Index item = clamp(k.thread_id() + pass * k.threads(), 0, count - 1);
    for (const Coords& at : block_outputs(box, schedule.block, item, schedule.side_by_side)) k.let(source.at(at));
  }
  for_each_item(k, count, schedule.unroll, [&](const Index& item) {
    const std::vector<Coords> outputs = block_outputs(box, schedule.block, item, schedule.side_by_side);
    Values values;
    for (const Coords& at : outputs) values.push_back(source.at(at));
    write_rows(outputs, values, schedule.block.back(), sink);
  });
}

void accumulate_stage(KernelBuilder& k, const Box& box, const SimtSchedule& schedule, const Accumulation& accumulation,
                      const Tile& scratch, const Sink& sink) {
  const int64_t split = schedule.split;
  if (split > 1 && schedule.merge == Merge::kShuffle) {
    return accumulate_with_shuffles(k, box, schedule, accumulation, sink);
  }
  const int64_t blocks = element_count(count_blocks(box, schedule.block));
  for_each_item(k, blocks * split, 1, [&](const Index& item) {
    const bool along_k = schedule.merge == Merge::kScratchAlongK;
    const Index part = along_k ? item % split : item / blocks;
    const std::vector<Coords> outputs = block_outputs(box, schedule.block, along_k ? item / split : item % blocks);
    const Values totals = accumulate_block(k, schedule, accumulation, outputs, part);
    if (split == 1) return finish_block(accumulation, outputs, totals, schedule.block.back(), sink);
    write_rows(outputs, totals, schedule.block.back(), write_partial(k, scratch, part));
  });
  if (split > 1) merge_partials(k, box, schedule.merge_lanes, accumulation, scratch, sink);
}

Sink write_partial(KernelBuilder& k, const Tile& scratch, const Index& part) {
  return [&k, scratch, part](const Coords& first, std::span<const Value> lanes) {
    k.store(scratch.memory, scratch.address(with_part(part, first)), lanes);
  };
}

void merge_partials(KernelBuilder& k, const Box& box, int64_t lanes, const Accumulation& accumulation,
                    const Tile& scratch, const Sink& sink) {
  k.barrier();
  Accumulation parts{.reduction = accumulation.reduction,
                     .k_extent = scratch.box.extent[0],
                     .finish = accumulation.finish,
                     .type = accumulation.type};
  parts.step = [&](const Value& total, const Coords& output, const Coords&, const Index& part) {
    return combine(parts.reduction, total, k.load(scratch.memory, scratch.address(with_part(part, output))));
  };
  SimtSchedule schedule{.block = Shape(box.extent.size(), 1), .unroll = kMergeUnroll};
  schedule.block.back() = lanes;
  accumulate_stage(k, box, schedule, parts, {}, sink);
}

}  // namespace litefuse::kernels

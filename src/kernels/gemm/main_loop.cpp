#include "kernels/gemm/main_loop.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/wgmma.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::kernels {
namespace {

using ir::kMbarrierBytes;
using ir::kWarpgroupThreads;

// What both forms of the loop share.
class Ring {
 protected:
  Ring(KernelBuilder& k, const MainLoop& loop) : k_(k), loop_(loop), pipeline_(loop.pipeline) {
    for (const TileLoader& loader : loop.loaders) {
      arrivals_ += loader.arrivals;
      gathers_ |= loader.gather != nullptr;
    }
  }

  Index count_of(const Step& step) const { return step.iteration * pipeline_.steps + step.k_tile; }
  Index phase_of(const Step& step) const { return count_of(step) / pipeline_.stages; }

  Step step_at(const Index& iteration, const Index& k_tile) const {
    const Index stage = (iteration * pipeline_.steps + k_tile) % pipeline_.stages;
    return {iteration, k_tile, stage, stage * kMbarrierBytes + loop_.mbarriers};
  }

  // `count` may pass the end of the iteration's tile.
  Step step_after(const Index& iteration, const Index& count) const {
    return step_at(iteration + count / pipeline_.steps, count % pipeline_.steps);
  }

  Value exists(const Index& iteration) const { return iteration < pipeline_.iterations && loop_.has_tile(iteration); }

  Value is_taken(const Step& step) const { return loop_.has_step ? loop_.has_step(step.k_tile) : Value::boolean(true); }

  void for_each_tile(const std::function<void(const Index&)>& body) const {
    k_.loop(pipeline_.iterations, 1,
            [&](const Index& iteration) { k_.when(exists(iteration), [&] { body(iteration); }); });
  }

  void copy(const Step& step, bool constants, const Value& guard) const {
    for (const TileLoader& loader : loop_.loaders) {
      if (loader.copy && loader.is_constant == constants) k_.when(guard, [&] { loader.copy(step); });
    }
  }

  std::vector<TileWrite> gather(const Step& step, const Threads& threads) const {
    std::vector<TileWrite> writes;
    for (const TileLoader& loader : loop_.loaders) {
      if (loader.gather) std::ranges::move(loader.gather(step, threads), std::back_inserter(writes));
    }
    return writes;
  }

  // Moves the writes that need no register to the front, and gives their number.
  size_t partition_copies(std::vector<TileWrite>& writes) const {
    const auto is_copy = [&](const TileWrite& write) {
      return pipeline_.async_copies && k_.is_plain_copy(write.memory, write.lanes);
    };
    return std::stable_partition(writes.begin(), writes.end(), is_copy) - writes.begin();
  }

  void issue_loads(std::span<const TileWrite> writes) const {
    for (const TileWrite& write : writes) k_.issue_loads(write.lanes);
  }

  void store(std::span<const TileWrite> writes, const Value& guard, bool asynchronously) const {
    if (writes.empty()) return;
    k_.when(guard, [&] {
      for (const TileWrite& write : writes) {
        k_.when(write.guard, [&] {
          if (asynchronously) return k_.store_or_copy(write.memory, write.address, write.lanes);
          k_.store(write.memory, write.address, write.lanes);
        });
      }
    });
  }

  KernelBuilder& k_;
  const MainLoop& loop_;
  const Pipeline& pipeline_;
  int arrivals_ = 0;
  bool gathers_ = false;
};

class CooperativeLoop : Ring {
 public:
  CooperativeLoop(KernelBuilder& k, const MainLoop& loop) : Ring(k, loop), overlap_(loop.pipeline.overlap()) {}

  void run() {
    k_.when(is_leader() && Value::boolean(arrivals_ > 0 || pipeline_.cluster > 1), [&] {
      for (int64_t i = 0; arrivals_ > 0 && i < pipeline_.stages; ++i)
        k_.mbarrier_init(loop_.mbarriers + i * kMbarrierBytes, arrivals_);
      loop_.init_mbarriers();
    });
    for (int64_t i = 0; i < overlap_.lead; ++i) copy_as_leader(step_after(0, i), true);
    if (pipeline_.spare_registers > 0) k_.hoist(ir::Hoist::kFirstIndices, pipeline_.spare_registers);
    if (pipeline_.cluster > 1) k_.cluster_barrier(pipeline_.cluster);
    loop_.await_inputs();
    for (int64_t i = 0; i < overlap_.lead; ++i) load_around(step_after(0, i), [] {});
    if (pipeline_.spare_registers > 0) k_.hoist(ir::Hoist::kGlobal, pipeline_.spare_registers);
    for_each_tile([&](const Index& iteration) { loop_.compute_tile(iteration, [&] { run_k_loop(iteration); }); });
  }

 private:
  Value is_leader() const { return k_.thread_id() < 1; }

  void copy_as_leader(const Step& step, bool constants) const {
    copy(step, constants, exists(step.iteration) && is_taken(step) && is_leader());
  }

  // Starts the loads of a step, and stores those that pass through registers once `meanwhile` has hidden their latency.
  void load_around(const Step& step, const std::function<void()>& meanwhile) const {
    const Value wanted = exists(step.iteration) && is_taken(step);
    copy_as_leader(step, false);
    std::vector<TileWrite> writes;
    if (!wanted.is(0)) writes = gather(step, {k_.thread_id(), k_.threads()});
    const size_t copies = partition_copies(writes);
    store(std::span(writes).first(copies), wanted, true);
    if (pipeline_.async_copies) k_.commit_copies();
    issue_loads(std::span(writes).subspan(copies));
    meanwhile();
    store(std::span(writes).subspan(copies), wanted, false);
  }

  // At the barrier, all threads have done with the stage that `ahead` takes.
  void take_step(const Step& step, const Step& ahead) const {
    if (pipeline_.async_copies && gathers_) k_.await_copy_groups(overlap_.lead - 1);
    if (pipeline_.async_mma && gathers_) k_.proxy_fence();
    k_.barrier();
    if (arrivals_ > 0) k_.mbarrier_wait(step.mbarrier, phase_of(step));
    if (pipeline_.async_mma) loop_.multiply(step);
    copy_as_leader(ahead, true);
    load_around(ahead, [&] {
      if (!pipeline_.async_mma) loop_.multiply(step);
      if (pipeline_.stages == 1) k_.barrier();
    });
    const bool reuses_stages = overlap_.lag < pipeline_.steps || pipeline_.iterations > 1;
    if (pipeline_.async_mma && reuses_stages) loop_.await_steps(overlap_.lag);
  }

  // In two parts, so that the first knows the next loads to belong to the same tile.
  void run_k_loop(const Index& iteration) const {
    const int64_t within_tile = std::max<int64_t>(pipeline_.steps - overlap_.lead, 0);
    const auto take = [&](const Step& step, const Step& ahead) {
      k_.when(is_taken(step), [&] { take_step(step, ahead); });
    };
    k_.loop(within_tile, 1,
            [&](const Index& i) { take(step_at(iteration, i), step_at(iteration, i + overlap_.lead)); });
    k_.loop(pipeline_.steps - within_tile, 1, [&](const Index& i) {
      take(step_at(iteration, i + within_tile), step_after(iteration, i + within_tile + overlap_.lead));
    });
    if (pipeline_.async_mma) loop_.await_steps(0);
  }

  Overlap overlap_;
};

class SpecializedLoop : Ring {
 public:
  SpecializedLoop(KernelBuilder& k, const MainLoop& loop)
      : Ring(k, loop), warpgroup_(k.thread_id() / kWarpgroupThreads) {}

  void run() {
    k_.when(is_producer() && is_first_in_warpgroup(), [&] {
      init_mbarriers();
      // Multicast copies must wait until the other workgroups' mbarriers exist.
      if (!pipeline_.multicasts) copy_first_constants();
    });
    if (pipeline_.cluster > 1) k_.cluster_barrier(pipeline_.cluster);
    k_.barrier();
    if (pipeline_.multicasts) k_.when(is_producer() && is_first_in_warpgroup(), [&] { copy_first_constants(); });
    loop_.await_inputs();
    k_.when(is_producer(), [&] {
      if (pipeline_.registers.producer > 0) k_.set_registers(pipeline_.registers.producer, false);
      k_.when(gathers_ ? Value::boolean(true) : is_first_in_warpgroup(), [&] { produce(); });
      k_.exit();
    });
    if (pipeline_.registers.consumer > 0) k_.set_registers(pipeline_.registers.consumer, true);
    for_each_tile([&](const Index& iteration) { loop_.compute_tile(iteration, [&] { consume(iteration); }); });
  }

 private:
  Value is_producer() const { return warpgroup_ >= pipeline_.consumers / kWarpgroupThreads; }
  Value is_first_in_warpgroup() const { return k_.thread_id() % kWarpgroupThreads < 1; }
  Index empty_mbarrier(const Step& step) const { return step.mbarrier + pipeline_.stages * kMbarrierBytes; }
  int releasing_workgroups() const { return pipeline_.multicasts ? pipeline_.cluster : 1; }
  int64_t early_steps() const { return std::min(pipeline_.stages, pipeline_.steps); }

  void init_mbarriers() const {
    for (int64_t i = 0; i < pipeline_.stages; ++i) {
      const Step step = step_at(0, i);
      k_.mbarrier_init(step.mbarrier, arrivals_ + (gathers_ ? kWarpgroupThreads : 0));
      k_.mbarrier_init(empty_mbarrier(step), pipeline_.consumers / kWarpSize * releasing_workgroups());
    }
    loop_.init_mbarriers();
  }

  void copy_first_constants() const {
    for (int64_t i = 0; i < early_steps(); ++i) copy(step_at(0, i), true, exists(0));
  }

  std::vector<TileWrite> gather_as_producer(const Step& step) const {
    return gather(step, {k_.thread_id() % kWarpgroupThreads, kWarpgroupThreads});
  }

  void fill_stage(const Step& step, std::span<const TileWrite> writes) const {
    const Value is_leader = gathers_ ? is_first_in_warpgroup() : Value::boolean(true);
    // A new mbarrier counts as having ended the phase before its first, so the first pass does not wait.
    k_.mbarrier_wait(empty_mbarrier(step), phase_of(step) + 1);
    copy(step, true, is_leader && count_of(step) >= early_steps());
    copy(step, false, is_leader);
    if (!gathers_) return;
    store(writes, Value::boolean(true), true);
    k_.mbarrier_track_copies(step.mbarrier);
    k_.mbarrier_arrive(step.mbarrier);
  }

  // The steps' loads share one trip to memory.
  void fill_stages(const Index& iteration, const Index& first, int64_t count) const {
    std::vector<std::vector<TileWrite>> batch;
    for (int64_t i = 0; i < count; ++i) {
      std::vector<TileWrite>& writes = batch.emplace_back(gather_as_producer(step_at(iteration, first + i)));
      issue_loads(std::span(writes).subspan(partition_copies(writes)));
    }
    for (int64_t i = 0; i < count; ++i) {
      const Step step = step_at(iteration, first + i);
      k_.when(is_taken(step), [&] { fill_stage(step, batch[i]); });
    }
  }

  void produce() const {
    const int64_t batches = pipeline_.steps / pipeline_.batch;
    for_each_tile([&](const Index& iteration) {
      k_.loop(batches, 1, [&](const Index& i) { fill_stages(iteration, i * pipeline_.batch, pipeline_.batch); });
      fill_stages(iteration, batches * pipeline_.batch, pipeline_.steps % pipeline_.batch);
      if (pipeline_.multicasts) k_.when(apply(ir::Op::kNot, {exists(iteration + 1)}), [&] { drain(iteration); });
    });
    if (gathers_) k_.await_copies();
  }

  // A workgroup's shared memory must outlast the others' arrivals at its mbarriers.
  void drain(const Index& last_iteration) const {
    k_.loop(pipeline_.stages, 1, [&](const Index& i) {
      const Step step = step_at(last_iteration, i + pipeline_.steps);
      k_.mbarrier_wait(empty_mbarrier(step), phase_of(step) + 1);
    });
  }

  void release(const Step& step) const {
    const Index lane = k_.thread_id() % kWarpSize;
    k_.when(lane < releasing_workgroups(), [&] {
      if (pipeline_.multicasts) return k_.mbarrier_arrive(empty_mbarrier(step), lane);
      k_.mbarrier_arrive(empty_mbarrier(step));
    });
  }

  void consume_step(const Step& step) const {
    k_.mbarrier_wait(step.mbarrier, phase_of(step));
    if (gathers_) k_.proxy_fence();
    loop_.multiply(step);
    if (!pipeline_.async_mma) return release(step);
    loop_.await_steps(1);
    k_.when(step.k_tile >= 1, [&] { release(step_at(step.iteration, step.k_tile - 1)); });
  }

  void consume(const Index& iteration) const {
    k_.loop(pipeline_.steps, 1, [&](const Index& k_tile) {
      const Step step = step_at(iteration, k_tile);
      k_.when(is_taken(step), [&] { consume_step(step); });
    });
    if (!pipeline_.async_mma) return;
    loop_.await_steps(0);
    if (!loop_.has_step) release(step_at(iteration, pipeline_.steps - 1));
  }

  Index warpgroup_;
};

}  // namespace

Overlap Pipeline::overlap() const {
  if (iterations == 1 && steps <= stages) return {steps, steps};  // No stage is used twice.
  const int64_t lag = async_mma && stages > 3 ? 1 : 0;
  return {std::max<int64_t>(stages - 1 - lag, 1), lag};
}

int64_t Pipeline::mbarrier_bytes() const { return (has_producer ? 2 : 1) * stages * kMbarrierBytes; }

void run_main_loop(KernelBuilder& k, const MainLoop& loop) {
  if (loop.pipeline.has_producer) return SpecializedLoop(k, loop).run();
  CooperativeLoop(k, loop).run();
}

}  // namespace litefuse::kernels

#include "compiler/memory/constant_memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "base/arithmetic.h"
#include "base/block.h"
#include "base/error.h"
#include "base/parallel.h"
#include "compiler/cost/cost.h"
#include "compiler/memory/memory_plan.h"

namespace litefuse::compiler {
namespace {

class ConstantPlacer {
 public:
  ConstantPlacer(const std::vector<FusionGroup>& groups, const Plans& plans, const Target& target, Program& program)
      : groups_(groups),
        plans_(plans),
        target_(target),
        program_(program),
        blocks_(groups.size()),
        largest_(groups.size()) {}

  std::vector<int64_t> place() {
    find_twins();
    for (size_t i = 0; i < groups_.size(); ++i) add_arguments(i);
    fill_blocks();
    return prefetch_next_weights();
  }

 private:
  const KernelPlan& plan_of(size_t dispatch) const { return *plans_[program_.dispatches[dispatch].kernel]; }

  void pack_block(size_t dispatch, std::byte* block) const {
    for (const PackedConstant& constant : plan_of(dispatch).packed_constants(groups_[dispatch])) {
      if (!constant.image && constant.shared_bytes == 0) pack_constant(groups_[dispatch], constant, block);
    }
  }

  void find_twins() {
    std::map<std::pair<bool, std::vector<std::string_view>>, std::vector<size_t>> readers;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const FusionGroup& group = groups_[i];
      std::vector<std::string_view> constants;
      for (TensorId id = 0; id < static_cast<TensorId>(group.graph.tensors.size()); ++id) {
        const std::optional<Bytes>& bytes = group.graph.tensors[id].constant;
        if (bytes && !group.scalar(id) && !group.locations[id].is_shared)
          constants.emplace_back(bytes->as<char>().data(), bytes->size());
      }
      if (plan_of(i).constant_bytes > 0) readers[{plan_of(i).constant_space, constants}].push_back(i);
    }
    twins_.resize(groups_.size());
    std::iota(twins_.begin(), twins_.end(), 0);
    for (const auto& [constants, dispatches] : readers) {
      if (dispatches.size() == 1) continue;
      // Equal constants may still be laid out differently.
      std::map<std::vector<std::byte>, size_t> firsts;
      for (const size_t i : dispatches) {
        std::vector<std::byte> block(plan_of(i).constant_bytes);
        pack_block(i, block.data());
        twins_[i] = firsts.try_emplace(std::move(block), i).first->second;
      }
    }
  }

  int allocate(Allocation allocation) {
    program_.allocations.push_back(std::move(allocation));
    return static_cast<int>(program_.allocations.size()) - 1;
  }

  Argument place_shared(const FusionGroup& group, const PackedConstant& constant) {
    const Bytes contents = shared_contents(group, constant);
    const auto bytes = static_cast<int64_t>(contents.size());
    if (bytes > target_.max_allocation_bytes) {
      fail("weights of shape {} take {} bytes, but {} allows {} in one buffer", to_string(constant.shape), bytes,
           target_.name, target_.max_allocation_bytes);
    }
    for (const int allocation : shared_[bytes]) {
      if (known_equal(program_.allocations[allocation].contents, contents)) return {allocation, 0, bytes};
    }
    return {shared_[bytes].emplace_back(allocate({MemoryKind::kConstant, bytes, contents})), 0, bytes};
  }

  // Blocks share as few allocations as the device allows. One in constant memory is a whole allocation.
  Argument place_block(const KernelPlan& plan) {
    const int64_t bytes = round_up(plan.constant_bytes, kArgumentAlignment);
    const auto add_allocation = [&] { return block_allocations_.emplace_back(allocate({MemoryKind::kConstant, 0})); };
    const bool is_full = common_ < 0 || program_.allocations[common_].bytes + bytes > target_.max_allocation_bytes;
    if (!plan.constant_space && is_full) common_ = add_allocation();
    const int allocation = plan.constant_space ? add_allocation() : common_;
    const int64_t offset = program_.allocations[allocation].bytes;
    program_.allocations[allocation].bytes += bytes;
    return {allocation, offset, bytes};
  }

  void add_arguments(size_t i) {
    const FusionGroup& group = groups_[i];
    Dispatch& dispatch = program_.dispatches[i];
    const auto add = [&](const Argument& argument) {
      dispatch.arguments.push_back(argument);
      if (argument.bytes > largest_[i].bytes) largest_[i] = argument;
    };
    const std::vector<PackedConstant> constants = plan_of(i).packed_constants(group);
    for (const TensorId id : group.shared_constants()) {
      const auto constant = std::ranges::find(constants, id, &PackedConstant::tensor);
      ensure(constant != constants.end() && constant->shared_bytes > 0, "a kernel has no layout for shared weights");
      add(place_shared(group, *constant));
      dispatch.bytes_moved += count_bytes_read(group, *constant);
    }
    if (plan_of(i).constant_bytes > 0) add(blocks_[i] = twins_[i] == i ? place_block(plan_of(i)) : blocks_[twins_[i]]);
    for (const PackedConstant& constant : constants) {
      if (!constant.image) continue;
      std::vector<std::byte> texels(constant.image->bytes());
      pack_constant(group, constant, texels.data());
      const int64_t bytes = constant.image->bytes();
      dispatch.arguments.push_back(
          {allocate({MemoryKind::kConstant, bytes, Bytes::of(std::move(texels)), constant.image}), 0, bytes});
    }
  }

  // A lookup reads only a few rows of its table.
  static bool looks_up(const FusionGroup& group) {
    return std::ranges::none_of(group.graph.ops, [](const Op& op) { return op.traits().is_contraction; });
  }

  static double count_bytes_read(const FusionGroup& group, const PackedConstant& constant) {
    return looks_up(group) ? 0 : real(constant.shared_bytes);
  }

  void fill_blocks() {
    std::map<int, std::byte*> starts;
    for (const int index : block_allocations_) {
      Allocation& allocation = program_.allocations[index];
      const Block block = zeroed_block(allocation.bytes);
      starts[index] = block.bytes.data();
      allocation.contents = Bytes(block.owner, block.bytes);
    }
    parallel_for(groups_.size(), [&](size_t i) {
      if (twins_[i] == i && blocks_[i].bytes > 0) pack_block(i, starts.at(blocks_[i].allocation) + blocks_[i].offset);
    });
  }

  // Weights too large to stay in L2 between runs are prefetched by the kernel before their own, through one more
  // argument. The last kernel prefetches for the next run.
  std::vector<int64_t> prefetch_next_weights() {
    // Larger weights keep the memory busy for so long that their first trip to it does not matter.
    constexpr int64_t kMaxPrefetchBytes = int64_t{5} << 20U;
    constexpr int64_t kWorkgroupShare = int64_t{64} << 10U;  // A compute unit issues about so much in a microsecond.
    std::vector<int64_t> wanted(plans_.size());
    std::vector<size_t> readers;
    int64_t total = 0;
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (largest_[i].bytes > 0 && !(looks_up(groups_[i]) && !groups_[i].shared_constants().empty()))
        readers.push_back(i);
    }
    for (const Allocation& allocation : program_.allocations)
      total += allocation.kind == MemoryKind::kConstant ? allocation.bytes : 0;
    if (!target_.dependent_launch || real(total) < kCacheBytes) return wanted;

    // Dispatches that share a kernel prefetch alike.
    std::vector<int64_t> allowed;
    allowed.reserve(plans_.size());
    for (const auto& plan : plans_) allowed.push_back(plan->workgroups * kWorkgroupShare);
    const auto next_of = [&](size_t i) -> const Argument& { return largest_[readers[(i + 1) % readers.size()]]; };
    for (size_t i = 0; i < readers.size(); ++i) {
      const Dispatch& dispatch = program_.dispatches[readers[i]];
      const Argument& next = next_of(i);
      const bool has_binding = std::ssize(dispatch.arguments) < target_.max_buffers;
      if (next.bytes <= kMaxPrefetchBytes) wanted[dispatch.kernel] = std::max(wanted[dispatch.kernel], next.bytes);
      allowed[dispatch.kernel] = std::min(allowed[dispatch.kernel],
                                          has_binding ? program_.allocations[next.allocation].bytes - next.offset : 0);
    }
    for (size_t kernel = 0; kernel < wanted.size(); ++kernel)
      wanted[kernel] = std::min(wanted[kernel], allowed[kernel]);
    for (size_t i = 0; i < readers.size(); ++i) {
      Dispatch& dispatch = program_.dispatches[readers[i]];
      if (wanted[dispatch.kernel] > 0)
        dispatch.arguments.push_back({next_of(i).allocation, next_of(i).offset, wanted[dispatch.kernel]});
    }
    return wanted;
  }

  const std::vector<FusionGroup>& groups_;
  const Plans& plans_;
  const Target& target_;
  Program& program_;
  // For each dispatch: an earlier one whose block has the same bytes, as in an unrolled loop, or itself.
  std::vector<size_t> twins_;
  std::vector<Argument> blocks_;
  std::vector<Argument> largest_;  // Of each dispatch's buffers of constants.
  std::vector<int> block_allocations_;
  int common_ = -1;                             // The allocation that takes the next block.
  std::map<int64_t, std::vector<int>> shared_;  // Allocations, by size.
};

}  // namespace

std::vector<int64_t> place_constants(const std::vector<FusionGroup>& groups, const Plans& plans, const Target& target,
                                     Program& program) {
  return ConstantPlacer(groups, plans, target, program).place();
}

}  // namespace litefuse::compiler

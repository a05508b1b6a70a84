#include "compiler/memory/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "compiler/memory/packer.h"

namespace litefuse::compiler {
namespace {

constexpr int64_t kVectorBytes = 16;

// The memory of one root tensor.
struct Block {
  Argument argument;
  bool in_arena = true;
  std::vector<int> writers;  // Dispatches.
  std::vector<int> users;    // Its writers and readers.
};

int64_t peak_bytes(const std::vector<Lifetime>& lifetimes, size_t steps) {
  std::vector<int64_t> changes(steps + 1);
  for (const Lifetime& lifetime : lifetimes) {
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// Largest first is nearly always tight. Where it is not, the block that ends highest goes first in the next try.
PackedBlocks pack_arena(const std::vector<Lifetime>& lifetimes, int64_t peak) {
  constexpr size_t kEffort = 1 << 22;
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return -lifetimes[i].bytes; });
  PackedBlocks packed = pack_blocks_in_order(lifetimes, order, kArgumentAlignment);
  PackedBlocks best = packed;
  const size_t tries = std::min<size_t>(kEffort / (order.size() * order.size() + 1), 64);
  for (size_t i = 0; i < tries && best.bytes > peak + peak / 50; ++i) {
    const auto highest =
        std::ranges::max_element(order, {}, [&](size_t b) { return packed.offsets[b] + lifetimes[b].bytes; });
    std::rotate(order.begin(), highest, highest + 1);
    packed = pack_blocks_in_order(lifetimes, order, kArgumentAlignment);
    if (packed.bytes < best.bytes) best = packed;
  }
  return best;
}

// Drops the dependencies that others imply.
void thin_out(std::vector<Dispatch>& dispatches) {
  std::vector<std::vector<uint64_t>> ancestors(dispatches.size(), std::vector<uint64_t>(dispatches.size() / 64 + 1));
  for (size_t i = 0; i < dispatches.size(); ++i) {
    std::vector<int>& after = dispatches[i].after;
    std::vector<uint64_t>& known = ancestors[i];
    std::ranges::sort(after, std::greater());
    std::vector<int> needed;
    for (const int earlier : after) {
      const uint64_t bit = uint64_t{1} << (earlier % 64);
      if ((known[earlier / 64] & bit) != 0) continue;
      needed.push_back(earlier);
      known[earlier / 64] |= bit;
      std::ranges::transform(known, ancestors[earlier], known.begin(), std::bit_or());
    }
    after = needed;
  }
}

void list_results(const FusionGroup& group, Dispatch& dispatch) {
  for (const TensorId id : group.graph.outputs) {
    const StorageLocation& location = group.locations[id];
    dispatch.results.push_back({group.graph.tensors[id].file_index, group.graph.inputs.size() + dispatch.results.size(),
                                group.graph.shape(id), location.element, location.embeddings, location.image});
  }
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Graph& graph, const Layout& layout, const Target& target, Program& program)
      : graph_(graph), layout_(layout), target_(target), program_(program) {}

  void plan(const std::vector<FusionGroup>& groups) {
    for (const TensorId id : graph_.inputs) program_.inputs.push_back(allocate_for(id, MemoryKind::kInput));
    for (const TensorId id : layout_.output_roots) {
      const bool is_aliased = layout_.aliases.contains(id);
      program_.outputs.push_back(is_aliased ? block_of(id).argument.allocation : allocate_for(id, MemoryKind::kOutput));
    }
    for (size_t i = 0; i < groups.size(); ++i) note_uses(groups[i], static_cast<int>(i));
    pool_images();
    if (target_.exclusive_writes) pool_buffers();
    fill_arenas();
    for (size_t i = 0; i < groups.size(); ++i) {
      for (const auto* ids : {&groups[i].graph.inputs, &groups[i].graph.outputs}) {
        for (const TensorId id : *ids) {
          program_.dispatches[i].arguments.push_back(block_of(groups[i].locations[id].root).argument);
        }
      }
      list_results(groups[i], program_.dispatches[i]);
    }
    thin_out(program_.dispatches);
  }

 private:
  int64_t bytes_of(TensorId root) const {
    const int64_t bytes = root < 0 ? 0 : element_count(graph_.shape(root)) * byte_size(layout_.locations[root].element);
    if (bytes > target_.max_allocation_bytes) {
      fail("a tensor of shape {} takes {} bytes, but {} allows {} in one buffer", to_string(graph_.shape(root)), bytes,
           target_.name, target_.max_allocation_bytes);
    }
    return round_up(std::max<int64_t>(bytes, 1), kVectorBytes);
  }

  Block& block_of(TensorId root) {
    const auto alias = layout_.aliases.find(root);
    return blocks_[alias == layout_.aliases.end() ? root : alias->second];
  }

  int allocate(MemoryKind kind, int64_t bytes) {
    program_.allocations.push_back({kind, bytes});
    return static_cast<int>(program_.allocations.size()) - 1;
  }

  int allocate_for(TensorId root, MemoryKind kind) {
    const int allocation = allocate(kind, bytes_of(root));
    blocks_[root] = {.argument = {allocation, 0, bytes_of(root)}, .in_arena = false};
    return allocation;
  }

  void note_uses(const FusionGroup& group, int dispatch) {
    std::vector<int>& after = program_.dispatches[dispatch].after;
    for (const TensorId id : group.graph.inputs) {
      Block& block = block_of(group.locations[id].root);
      after.insert(after.end(), block.writers.begin(), block.writers.end());
      block.users.push_back(dispatch);
    }
    for (const TensorId id : group.graph.outputs) {
      Block& block = block_of(group.locations[id].root);
      // An aliased output overwrites its input, so it waits for all that read that.
      if (layout_.aliases.contains(group.locations[id].root))
        std::ranges::copy_if(block.users, std::back_inserter(after), [&](int user) { return user != dispatch; });
      block.writers.push_back(dispatch);
      block.users.push_back(dispatch);
    }
  }

  // A dispatch that reuses an earlier block's bytes must wait for all users of that block.
  void order_reuse(const std::vector<Block*>& blocks) {
    for (const Block* later : blocks) {
      for (const Block* earlier : blocks) {
        const Argument& a = earlier->argument;
        const Argument& b = later->argument;
        if (earlier->users.back() >= later->users.front() || a.offset >= b.offset + b.bytes ||
            b.offset >= a.offset + a.bytes) {
          continue;
        }
        for (const int writer : later->writers) {
          std::vector<int>& after = program_.dispatches[writer].after;
          after.insert(after.end(), earlier->users.begin(), earlier->users.end());
        }
      }
    }
  }

  // Images cannot share bytes, but tensors of one format can reuse one image.
  void pool_images() {
    std::vector<std::pair<Block*, ImageFormat>> tensors;
    for (auto& [root, block] : blocks_) {
      if (!block.in_arena) continue;
      const std::optional<ImageLayout>& image = layout_.locations[root].image;
      ++program_.storage_counts.at(static_cast<size_t>(image ? image->format.storage : Storage::kBuffer));
      if (image) tensors.emplace_back(&block, image->format);
    }
    std::ranges::stable_sort(tensors, {}, [](const auto& tensor) { return tensor.first->users.front(); });
    std::vector<Block*> latest;  // In each image.
    for (const auto& tensor : tensors) {
      Block* block = tensor.first;
      const auto free = std::ranges::find_if(latest, [&](const Block* other) {
        return other->users.back() < block->users.front() &&
               program_.allocations[other->argument.allocation].image == tensor.second;
      });
      block->in_arena = false;
      if (free != latest.end()) {
        block->argument = (*free)->argument;
        order_reuse({std::exchange(*free, block), block});
        continue;
      }
      const int64_t bytes = tensor.second.bytes();
      block->argument = {allocate(MemoryKind::kArena, bytes), 0, bytes};
      program_.allocations.back().image = tensor.second;
      program_.arena_bytes += bytes;
      latest.push_back(block);
    }
  }

  // Where a kernel may not read one part of a buffer and write another, tensors take whole buffers in turn.
  void pool_buffers() {
    std::vector<Block*> blocks;
    std::vector<Lifetime> lifetimes;
    for (auto& [root, block] : blocks_) {
      if (!std::exchange(block.in_arena, false)) continue;
      block.argument.bytes = bytes_of(root);
      blocks.push_back(&block);
      lifetimes.push_back({block.argument.bytes, block.users.front(), block.users.back()});
    }
    program_.peak_live_bytes = peak_bytes(lifetimes, program_.dispatches.size());
    std::ranges::stable_sort(blocks, {}, [](const Block* block) { return -block->argument.bytes; });
    std::vector<std::vector<Block*>> pools;
    for (Block* block : blocks) {
      const auto is_apart = [&](const Block* other) {
        return other->users.back() < block->users.front() || block->users.back() < other->users.front();
      };
      const auto pool =
          std::ranges::find_if(pools, [&](const auto& each) { return std::ranges::all_of(each, is_apart); });
      if (pool != pools.end()) {
        block->argument.allocation = pool->front()->argument.allocation;
        pool->push_back(block);
        continue;
      }
      block->argument.allocation = allocate(MemoryKind::kArena, block->argument.bytes);
      program_.arena_bytes += block->argument.bytes;
      pools.push_back({block});
    }
    for (const std::vector<Block*>& pool : pools) order_reuse(pool);
  }

  void fill_arenas() {
    std::vector<Block*> waiting;
    for (auto& [root, block] : blocks_) {
      if (!block.in_arena) continue;
      block.argument.bytes = bytes_of(root);
      waiting.push_back(&block);
    }
    while (!waiting.empty()) {
      std::vector<Lifetime> lifetimes;
      lifetimes.reserve(waiting.size());
      for (const Block* block : waiting)
        lifetimes.push_back({block->argument.bytes, block->users.front(), block->users.back()});
      const int64_t peak = peak_bytes(lifetimes, program_.dispatches.size());
      program_.peak_live_bytes = std::max(program_.peak_live_bytes, peak);
      const PackedBlocks packed = pack_arena(lifetimes, peak);

      // Blocks that end above the device's limit go to a further arena.
      std::vector<Block*> fitting;
      std::vector<Block*> rest;
      const int arena = allocate(MemoryKind::kArena, 0);
      int64_t& bytes = program_.allocations[arena].bytes;
      for (size_t i = 0; i < waiting.size(); ++i) {
        Argument& argument = waiting[i]->argument;
        argument = {arena, packed.offsets[i], argument.bytes};
        const bool fits = argument.offset == 0 || argument.offset + argument.bytes <= target_.max_allocation_bytes;
        if (fits) bytes = std::max(bytes, argument.offset + argument.bytes);
        (fits ? fitting : rest).push_back(waiting[i]);
      }
      program_.arena_bytes += bytes;
      order_reuse(fitting);
      waiting = rest;
    }
  }

  const Graph& graph_;
  const Layout& layout_;
  const Target& target_;
  Program& program_;
  std::map<TensorId, Block> blocks_;
};

}  // namespace

void plan_memory(const Graph& graph, const Layout& layout, const std::vector<FusionGroup>& groups, const Target& target,
                 Program& program) {
  MemoryPlanner(graph, layout, target, program).plan(groups);
}

}  // namespace litefuse::compiler

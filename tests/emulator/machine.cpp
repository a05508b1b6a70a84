#include "emulator/machine.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/half.h"
#include "emulator/fiber.h"
#include "emulator/mbarrier.h"
#include "emulator/warp.h"
#include "emulator/wgmma.h"

namespace litefuse::emulator {
namespace {

struct PendingCopy {
  Delivery delivery;
  int group = 0;
};

enum class Stop : uint8_t { kRunnable, kBarrier, kClusterBarrier, kMbarrier, kWarpOp, kEnd, kFault };

struct Thread {
  Fiber fiber;
  unsigned id = 0;
  int member = 0;  // Of the cluster.
  bool awaited_inputs = false;
  std::vector<PendingCopy> copies;
  int copy_groups = 0;
  int wgmma_groups = 0;
  std::deque<std::pair<int, Wgmma>> wgmmas;  // With their groups. A warp's first thread holds them.

  // Why and where it last paused.
  Stop stop = Stop::kEnd;
  int line = 0;
  int barrier_threads = 0;
  Mbarrier* mbarrier = nullptr;
  int parity = 0;
  WarpOp op = WarpOp::kShuffleXor;
  unsigned* words = nullptr;
  void* const* wgmma_operands = nullptr;
};

std::string describe_stop(const Thread& thread) {
  if (thread.stop == Stop::kEnd) return fmt::format("thread {} has ended", thread.id);
  return fmt::format("thread {} waits at line {}", thread.id, thread.line);
}

}  // namespace

class Machine::State {
 public:
  State(Target target, MmaSums sums) : target_(std::move(target)), sums_(sums) {}

  void run(const Grid& grid) {
    running = this;
    grid_ = &grid;
    while (std::ssize(threads_) < count_threads()) threads_.emplace_back();
    cluster_.clear();
    for (int i = 0; i < count_threads(); ++i) cluster_.push_back(&threads_[i]);
    for (const int64_t cluster : shuffled(grid.workgroups / grid.cluster)) {
      group_ = cluster * grid.cluster;
      run_cluster();
    }
  }

 private:
  // The scheduler, which runs on the caller's stack.

  std::vector<int64_t> shuffled(int64_t count) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  int count_threads() const { return grid_->threads * grid_->cluster; }

  void run_cluster() {
    shared_.assign(grid_->shared_bytes * grid_->cluster, kPoison);
    mbarriers_.clear();
    const std::span<Thread*> all(cluster_);
    for (size_t i = 0; i < all.size(); ++i) {
      Thread& thread = *all[i];
      thread.id = i % grid_->threads;
      thread.member = static_cast<int>(i / grid_->threads);
      thread.awaited_inputs = !target_.dependent_launch;
      thread.copies.clear();
      thread.wgmmas.clear();
      thread.stop = Stop::kRunnable;
      thread.fiber.start(&run_thread);
    }
    for (bool moved = true; std::exchange(moved, false);) {
      for (const int64_t warp : shuffled(ceil_div(count_threads(), kWarpSize)))
        moved |= run_warp(all.subspan(warp * kWarpSize, std::min<size_t>(kWarpSize, all.size() - warp * kWarpSize)));
      for (int member = 0; member < grid_->cluster; ++member)
        moved |= pass_barrier(all.subspan(size_t{1} * member * grid_->threads, grid_->threads));
      moved |= pass_cluster_barrier();
    }
    expect_all_ended();
  }

  void expect_all_ended() const {
    for (const Thread* stuck : cluster_) {
      if (stuck->stop == Stop::kEnd) continue;
      if (stuck->stop == Stop::kMbarrier) report(describe_stop(*stuck) + " for an mbarrier phase that never ends");
      // Those of its own warp first.
      const size_t first = (size_t{1} * stuck->member * grid_->threads + stuck->id) / kWarpSize * kWarpSize;
      for (size_t i = 0; i < cluster_.size(); ++i) expect_same_stop(*stuck, *cluster_[(first + i) % cluster_.size()]);
      report(fmt::format("line {} needs a whole warp", stuck->line));
    }
    for (const auto& [address, mbarrier] : mbarriers_) {
      if (mbarrier.has_deliveries()) report("it ends before a bulk copy has arrived");
    }
  }

  static bool all_stop_alike(std::span<Thread* const> threads, Stop stop) {
    return std::ranges::all_of(threads,
                               [&](const Thread* t) { return t->stop == stop && t->line == threads[0]->line; });
  }

  static bool wake(std::span<Thread* const> threads) {
    for (Thread* thread : threads) thread->stop = Stop::kRunnable;
    return !threads.empty();
  }

  static bool pass_barrier(std::span<Thread*> workgroup) {
    if (workgroup[0]->stop != Stop::kBarrier) return false;
    const std::span<Thread*> threads = workgroup.first(workgroup[0]->barrier_threads);
    return all_stop_alike(threads, Stop::kBarrier) && wake(threads);
  }

  bool pass_cluster_barrier() const {
    std::vector<Thread*> alive = cluster_;
    std::erase_if(alive, [](const Thread* thread) { return thread->stop == Stop::kEnd; });
    return all_stop_alike(alive, Stop::kClusterBarrier) && wake(alive);
  }

  // As far as it can go alone. Tells whether it moved.
  bool run_warp(std::span<Thread*> warp) {
    const std::vector<int64_t> lanes = shuffled(std::ssize(warp));
    for (bool moved = false;;) {
      LaneWords words{};
      for (const int64_t lane : lanes) {
        thread_ = warp[lane];
        const bool wakes = thread_->stop == Stop::kMbarrier && thread_->mbarrier->has_ended(thread_->parity);
        if (thread_->stop == Stop::kRunnable || wakes) {
          thread_->fiber.resume();
          moved = true;
        }
        if (thread_->stop == Stop::kFault) report(fault_);
        words[lane] = thread_->words;
      }
      if (warp.size() < kWarpSize || !all_stop_alike(warp, Stop::kWarpOp)) return moved;
      run_warp_op(warp, words);
      wake(warp);
    }
  }

  void run_warp_op(std::span<Thread*> warp, const LaneWords& words) {
    Thread& leader = *warp[0];
    switch (leader.op) {
      case WarpOp::kShuffleXor: shuffle_xor(words); break;
      case WarpOp::kMultiply8: multiply_matrices(words, 8, sums_); break;
      case WarpOp::kMultiply16: multiply_matrices(words, 16, sums_); break;
      case WarpOp::kMultiplyBytes: multiply_bytes(words); break;
      case WarpOp::kMultiplyRows: multiply_rows(words); break;
      case WarpOp::kAgree:
        if (!lanes_agree(words)) report(fmt::format("line {}: the lanes name different matrices", leader.line));
        for (unsigned lane = 0; lane < kWarpSize; ++lane) words[lane][0] = lane;
        break;
      case WarpOp::kLoadMatrices: load_matrix_rows(leader.line, words); break;
      case WarpOp::kStartWgmma: start_wgmma(warp); break;
      case WarpOp::kAwaitWgmma:
        const int end = leader.wgmma_groups - static_cast<int>(words[0][0]);
        for (; !leader.wgmmas.empty() && leader.wgmmas.front().first < end; leader.wgmmas.pop_front())
          leader.wgmmas.front().second.finish();
    }
  }

  void start_wgmma(std::span<Thread*> warp) {
    Thread& leader = *warp[0];
    const auto form = ir::WgmmaForm::decode(leader.words[0]);
    const auto fragments = static_cast<int>(leader.words[1]);
    std::array<void* const*, kWarpSize> operands{};
    std::ranges::transform(warp, operands.begin(), &Thread::wgmma_operands);
    const auto tile = [&](int operand, int64_t skipped, int64_t bytes) {
      const int64_t offset = *static_cast<const int*>(operands[0][operand]) - kSharedStart + skipped;
      if (offset % 1024 != 0 || offset < 0 || offset + bytes > grid_->shared_bytes)
        report(fmt::format("line {}: a wgmma tile is misaligned, or outside shared memory", leader.line));
      return std::span<const std::byte>(&shared_[place_of(leader.member, offset)], bytes);
    };
    constexpr int64_t kWarpRowsBytes = 16 * ir::kSwizzleBytes;
    const auto left = form.left_in_registers ? std::span<const std::byte>()
                                             : tile(1, leader.id / kWarpSize % 4 * kWarpRowsBytes, kWarpRowsBytes);
    leader.wgmmas.emplace_back(leader.wgmma_groups,
                               Wgmma(form, fragments, operands, left, tile(0, 0, Wgmma::right_bytes(form, fragments))));
  }

  void load_matrix_rows(int line, const LaneWords& words) {
    const auto count = static_cast<int>(words[0][1]);
    // Turing wants a valid address even from the lanes that name no row.
    const int checked_lanes = target_.architecture < 80 ? kWarpSize : 8 * count;
    std::array<const std::byte*, kWarpSize> rows{};
    for (int lane = 0; lane < checked_lanes; ++lane) {
      const int64_t offset = static_cast<int64_t>(words[lane][0]) - kSharedStart;
      if (!fits(offset, 16, grid_->shared_bytes)) {
        report(fmt::format("line {}: lane {}'s {}", line, lane, bad_shared_access(offset, 16)));
      }
      rows[lane] = &shared_[place_of(thread_->member, offset)];
    }
    load_matrices(words, rows, count, words[0][2] != 0);
  }

  void expect_same_stop(const Thread& a, const Thread& b) const {
    if (a.stop == b.stop && a.line == b.line) return;
    report(fmt::format("threads diverge: {} but {}", describe_stop(a), describe_stop(b)));
  }

  [[noreturn]] void report(const std::string& what) const {
    fail("emulated {}, group {}: {}", grid_->name, group_, what);
  }

  // The services, which run on a thread's fiber.

  static void run_thread() {
    static constexpr Services kServices = {
        .load = [](Space space, long long address, int bytes, void* to,
                   int line) { running->load(space, address, bytes, to, line); },
        .store = [](Space space, long long address, int bytes, const void* from,
                    int line) { running->store(space, address, bytes, from, line); },
        .start_copy = [](long long to, long long from, int bytes, bool guard,
                         int line) { running->start_copy(to, from, bytes, guard, line); },
        .await_copies = [] { running->await_copies(INT32_MAX); },
        .await_inputs = [] { running->thread_->awaited_inputs = true; },
        .commit_copies = [] { ++running->thread_->copy_groups; },
        .await_copy_groups = [](int pending) { running->await_copies(running->thread_->copy_groups - pending); },
        .mbarrier_init = [](long long address, int arrivals,
                            int line) { running->mbarrier_init(address, arrivals, line); },
        .mbarrier_arrive = [](long long address, int rank, int bytes,
                              int line) { running->mbarrier_arrive(address, rank, bytes, line); },
        .mbarrier_track = [](long long address, int line) { running->mbarrier_track(address, line); },
        .mbarrier_wait = [](long long address, int parity, int line) { running->mbarrier_wait(address, parity, line); },
        .bulk_copy = [](long long to, long long from, int bytes, long long mbarrier, int rank,
                        int line) { running->bulk_copy(to, from, bytes, mbarrier, rank, line); },
        .tensor_copy = [](long long to, long long map, const int* origin, long long mbarrier,
                          int line) { running->tensor_copy(to, map, origin, mbarrier, line); },
        .send = [](long long to, int rank, long long mbarrier, const float* four,
                   int line) { running->deliver(to, std::as_bytes(std::span(four, 4)), mbarrier, rank, line); },
        .start_wgmma =
            [](int form, int fragments, void* const* operands, int line) {
              std::array<unsigned, 2> words = {static_cast<unsigned>(form), static_cast<unsigned>(fragments)};
              running->thread_->wgmma_operands = operands;
              running->join_warp(WarpOp::kStartWgmma, words.data(), line);
            },
        .commit_wgmma = [] { ++running->thread_->wgmma_groups; },
        .barrier = [](int line) { running->join_barrier(running->grid_->threads, line); },
        .partial_barrier = [](int threads, int line) { running->join_barrier(threads, line); },
        .cluster_barrier = [](int line) { running->pause(Stop::kClusterBarrier, line); },
        .warp_op = [](WarpOp op, unsigned* words, int line) { running->join_warp(op, words, line); },
        .texel_address = [](int parameter, unsigned x, unsigned y, unsigned z, int line) -> long long {
          return running->texel_address(parameter, x, y, z, line);
        },
        .half_to_float = half_to_float,
        .float_to_half = float_to_half,
    };
    running->grid_->entry(&kServices, running->group_ + running->thread_->member, running->thread_->id);
    running->pause(Stop::kEnd, 0);
  }

  void pause(Stop stop, int line) {
    thread_->stop = stop;
    thread_->line = line;
    thread_->fiber.pause();
  }

  void join_barrier(int threads, int line) {
    thread_->barrier_threads = threads;
    pause(Stop::kBarrier, line);
  }

  void join_warp(WarpOp op, unsigned* words, int line) {
    thread_->op = op;
    thread_->words = words;
    pause(Stop::kWarpOp, line);
  }

  // Exceptions cannot cross the kernel's frames, so the scheduler throws, and the fiber never resumes.
  [[noreturn]] void fault(int line, std::string what) {
    fault_ = std::move(what);
    fault_.insert(0, fmt::format("line {}, thread {}: ", line, thread_->id));
    pause(Stop::kFault, line);
    std::abort();
  }

  static bool fits(int64_t offset, int bytes, int64_t size) {
    return offset >= 0 && offset + bytes <= size && (offset & (bytes - 1)) == 0;
  }

  static std::string bad_access(int64_t offset, int bytes, int64_t size, std::string_view memory) {
    return fmt::format("access of {} bytes at {} is {} the {} bytes of {}", bytes, offset,
                       offset % bytes == 0 ? "outside" : "misaligned in", size, memory);
  }

  std::string bad_shared_access(int64_t offset, int bytes) const {
    return bad_access(offset, bytes, grid_->shared_bytes, "shared memory");
  }

  std::byte* shared(int64_t address, int bytes, int line) {
    const int64_t offset = address - kSharedStart;
    if (!fits(offset, bytes, grid_->shared_bytes)) fault(line, bad_shared_access(offset, bytes));
    return &shared_[place_of(thread_->member, offset)];
  }

  int64_t place_of(int member, int64_t offset) const { return member * grid_->shared_bytes + offset; }

  struct Place {
    Memory* memory;
    std::byte* data;
  };

  Place global(int64_t address, int bytes, int line) {
    const int64_t parameter = (address + kParameterSpacing / 2) / kParameterSpacing - 1;
    if (parameter < 0 || parameter >= std::ssize(grid_->parameters)) fault(line, "access to an unbound parameter");
    const Window& window = grid_->parameters[parameter];
    const int64_t offset = address - (parameter + 1) * kParameterSpacing;
    if (!fits(offset, bytes, window.bytes)) {
      fault(line, bad_access(offset, bytes, window.bytes, fmt::format("parameter {}", parameter)));
    }
    return {window.memory, &window.memory->bytes[window.offset + offset]};
  }

  int64_t texel_address(int parameter, int64_t x, int64_t y, int64_t z, int line) {
    const Window& window = grid_->parameters[parameter];
    const auto [width, height, depth] = window.extent;
    if (x >= width || y >= height || z >= depth) {
      fault(line, fmt::format("texel {}, {}, {} is outside the {}x{}x{} of parameter {}", x, y, z, width, height, depth,
                              parameter));
    }
    const int64_t texel_bytes = window.bytes / (width * height * depth);
    return (parameter + 1) * kParameterSpacing + ((z * height + y) * width + x) * texel_bytes;
  }

  void expect_inputs(int line) {
    if (!thread_->awaited_inputs) fault(line, "access to memory that is not constant before the wait for inputs");
  }

  void expect_constant(Memory& memory, int line) {
    if (memory.written_by_kernel) fault(line, "memory that a kernel writes is read as a constant");
    memory.read_as_constant = true;
  }

  void load(Space space, int64_t address, int bytes, void* to, int line) {
    if (bytes < 4) std::memset(to, 0, 4);
    if (space == Space::kShared) {
      std::memcpy(to, shared(address, bytes, line), bytes);
      return;
    }
    const Place place = global(address, bytes, line);
    if (space == Space::kConstant) {
      expect_constant(*place.memory, line);
    } else {
      expect_inputs(line);
    }
    std::memcpy(to, place.data, bytes);
  }

  void store(Space space, int64_t address, int bytes, const void* from, int line) {
    if (space == Space::kShared) {
      std::memcpy(shared(address, bytes, line), from, bytes);
      return;
    }
    expect_inputs(line);
    const Place place = global(address, bytes, line);
    if (place.memory->read_as_constant) fault(line, "memory that is read as a constant is written");
    place.memory->written_by_kernel = true;
    std::memcpy(place.data, from, bytes);
  }

  // The data may land at any moment until the wait, so neither the old nor the new value can be relied on.
  void start_copy(int64_t to, int64_t from, int bytes, bool guard, int line) {
    PendingCopy copy{{shared(to, bytes, line), std::vector<std::byte>(bytes)}, thread_->copy_groups};
    const Place source = global(from, bytes, line);
    if (guard && !thread_->awaited_inputs) expect_constant(*source.memory, line);
    if (guard) std::copy_n(source.data, bytes, copy.delivery.data.begin());
    std::fill_n(copy.delivery.to, bytes, kPoison);
    thread_->copies.push_back(std::move(copy));
  }

  void await_copies(int end_group) {
    std::erase_if(thread_->copies, [&](const PendingCopy& copy) {
      if (copy.group < end_group) copy.delivery.land();
      return copy.group < end_group;
    });
  }

  int member_of(int rank) const { return rank < 0 ? thread_->member : rank; }

  void mbarrier_init(int64_t address, int arrivals, int line) {
    shared(address, 8, line);
    mbarriers_.insert_or_assign({thread_->member, address}, Mbarrier(arrivals));
  }

  Mbarrier& mbarrier_at(int64_t address, int rank, int line) {
    const auto found = mbarriers_.find({member_of(rank), address});
    if (found == mbarriers_.end()) fault(line, "the mbarrier is not initialized");
    return found->second;
  }

  void mbarrier_arrive(int64_t address, int rank, int expected_bytes, int line) {
    if (!mbarrier_at(address, rank, line).arrive(expected_bytes)) fault(line, "too many arrivals at an mbarrier");
  }

  void mbarrier_track(int64_t address, int line) {
    for (PendingCopy& copy : std::exchange(thread_->copies, {}))
      mbarrier_at(address, -1, line).add(std::move(copy.delivery), false);
  }

  void mbarrier_wait(int64_t address, int parity, int line) {
    thread_->mbarrier = &mbarrier_at(address, -1, line);
    thread_->parity = parity;
    if (!thread_->mbarrier->has_ended(parity)) pause(Stop::kMbarrier, line);
  }

  void deliver(int64_t to, std::span<const std::byte> data, int64_t mbarrier, int rank, int line) {
    shared(to + std::ssize(data) - 16, 16, line);
    std::byte* const start = shared(to, 16, line) + place_of(member_of(rank) - thread_->member, 0);
    std::fill_n(start, data.size(), kPoison);
    mbarrier_at(mbarrier, rank, line).add({start, {data.begin(), data.end()}}, true);
  }

  void bulk_copy(int64_t to, int64_t from, int bytes, int64_t mbarrier, int rank, int line) {
    global(from + bytes - 16, 16, line);
    const Place source = global(from, 16, line);
    expect_constant(*source.memory, line);
    deliver(to, std::span(source.data, bytes), mbarrier, rank, line);
  }

  // Tensor maps follow the parameters.
  void tensor_copy(int64_t to, int64_t map_address, const int* origin, int64_t mbarrier, int line) {
    expect_inputs(line);
    const ir::TensorMap& map = grid_->tensor_maps.at(map_address / kParameterSpacing - 1 - grid_->parameters.size());
    const auto size = static_cast<int>(byte_size(map.element));
    std::vector<std::byte> box(map.box_rows * ir::kSwizzleBytes);
    for (int64_t at = 0; at < std::ssize(box); at += size) {
      const int64_t row = at / ir::kSwizzleBytes;
      int64_t from = (map.parameter + 1) * kParameterSpacing + map.byte_offset;
      bool is_inside = true;
      for (size_t axis = 0; axis < map.extents.size(); ++axis) {
        const int64_t index = origin[axis] + (axis == 0 ? at % ir::kSwizzleBytes / size : axis == 1 ? row : 0);
        is_inside &= index >= 0 && index < map.extents[axis];
        from += index * (axis == 0 ? size : map.byte_strides[axis - 1]);
      }
      if (is_inside) std::copy_n(global(from, size, line).data, size, &box[at ^ row % ir::kSwizzleRows * 16]);
    }
    deliver(to, box, mbarrier, -1, line);
  }

  static inline thread_local State* running = nullptr;

  Target target_;
  MmaSums sums_;
  std::minstd_rand random_;  // Never seeded, so that a failure repeats.
  std::deque<Thread> threads_;
  std::vector<std::byte> shared_;
  std::vector<Thread*> cluster_;
  std::map<std::pair<int, int64_t>, Mbarrier> mbarriers_;  // By workgroup and address.
  const Grid* grid_ = nullptr;
  int64_t group_ = 0;
  Thread* thread_ = nullptr;
  std::string fault_;
};

Machine::Machine(const Target& target, MmaSums sums) : state_(std::make_unique<State>(target, sums)) {}
Machine::~Machine() = default;

void Machine::run(const Grid& grid) { state_->run(grid); }

}  // namespace litefuse::emulator

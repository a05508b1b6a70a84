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
#include "emulator/panels.h"
#include "emulator/warp.h"

namespace litefuse::emulator {
namespace {

struct PendingCopy {
  std::byte* to = nullptr;
  std::array<std::byte, 16> data{};
  int bytes = 0;
  int batch = 0;
};

struct Signal {
  int copies = 0;  // In each phase.
  int phase = 0;
  int64_t expected_bytes = 0;  // Of sends.
  int64_t sent_bytes = 0;
  std::vector<std::pair<std::byte*, std::span<const std::byte>>> pending;
};

enum class Stop : uint8_t { kBarrier, kWarpOp, kEnd, kFault };

struct Thread {
  Fiber fiber;
  unsigned id = 0;
  int member = 0;  // Of the cluster.
  bool awaited_inputs = false;
  std::vector<PendingCopy> copies;
  int batches = 0;
  std::deque<Wgmma> products;

  // Why and where it last paused.
  Stop stop = Stop::kEnd;
  int line = 0;
  WarpOp op = WarpOp::kShuffleXor;
  unsigned* words = nullptr;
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

  // Its groups meet at each of their barriers.
  void run_cluster() {
    shared_.assign(grid_->shared_bytes * grid_->cluster, kPoison);
    signals_.clear();
    for (int i = 0; i < count_threads(); ++i) {
      Thread& thread = threads_[i];
      thread.id = i % grid_->threads;
      thread.member = i / grid_->threads;
      thread.awaited_inputs = !target_.dependent_launch;
      thread.copies.clear();
      thread.products.clear();
      thread.fiber.start(&run_thread);
    }
    const int64_t warps = ceil_div(count_threads(), kWarpSize);
    do {
      for (const int64_t warp : shuffled(warps)) run_warp(warp * kWarpSize);
      for (int64_t warp = 1; warp < warps; ++warp) expect_same_stop(threads_[0], threads_[warp * kWarpSize]);
    } while (threads_[0].stop == Stop::kBarrier);
    for (const auto& [address, signal] : signals_) {
      if (!signal.pending.empty()) report("it ends before a bulk copy has arrived");
    }
  }

  // Up to the next barrier, or the end.
  void run_warp(int64_t first) {
    const std::vector<int64_t> lanes = shuffled(std::min<int64_t>(kWarpSize, count_threads() - first));
    const Thread& leader = threads_[first + lanes[0]];
    while (true) {
      LaneWords words{};
      for (const int64_t lane : lanes) {
        thread_ = &threads_[first + lane];
        thread_->fiber.resume();
        if (thread_->stop == Stop::kFault) report(fault_);
        expect_same_stop(leader, *thread_);
        words[lane] = thread_->words;
      }
      if (leader.stop != Stop::kWarpOp) return;
      if (lanes.size() < kWarpSize) report(fmt::format("line {} needs a whole warp", leader.line));
      run_warp_op(leader, words);
    }
  }

  void run_warp_op(const Thread& leader, const LaneWords& words) {
    switch (leader.op) {
      case WarpOp::kShuffleXor: shuffle_xor(words); break;
      case WarpOp::kMultiply8: multiply_matrices(words, 8, sums_); break;
      case WarpOp::kMultiply16: multiply_matrices(words, 16, sums_); break;
      case WarpOp::kMultiplyRows: multiply_rows(words); break;
      case WarpOp::kAgree:
        if (!lanes_agree(words)) report(fmt::format("line {}: the lanes name different matrices", leader.line));
        for (unsigned lane = 0; lane < kWarpSize; ++lane) words[lane][0] = lane;
        break;
      case WarpOp::kLoadMatrices: load_matrix_rows(leader.line, words); break;
    }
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
        .commit_copies = [] { ++running->thread_->batches; },
        .await_copy_groups = [](int pending) { running->await_copies(running->thread_->batches - pending); },
        .mbarrier_init = [](long long signal, int copies, int line) { running->mbarrier_init(signal, copies, line); },
        .bulk_copy = [](long long to, long long from, int bytes, long long signal,
                        int line) { running->bulk_copy(to, from, bytes, signal, line); },
        .mbarrier_wait = [](long long signal, int parity, int line) { running->mbarrier_wait(signal, parity, line); },
        .expect = [](long long signal, int bytes,
                     int line) { running->signal_at(signal, line).expected_bytes = bytes; },
        .send = [](long long to, int member, long long signal, const float* four,
                   int line) { running->send(to, member, signal, four, line); },
        .start_wgmma =
            [](long long left, long long right, void* const* sums, int fragments, int line) {
              running->start_wgmma(left, right, {sums, sums + fragments}, line);
            },
        .await_wgmma = [](int pending) { running->await_wgmma(pending); },
        .barrier = [](int line) { running->pause(Stop::kBarrier, line); },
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
    PendingCopy copy{shared(to, bytes, line), {}, bytes, thread_->batches};
    const Place source = global(from, bytes, line);
    if (guard && !thread_->awaited_inputs) expect_constant(*source.memory, line);
    if (guard) std::memcpy(copy.data.data(), source.data, bytes);
    std::fill_n(copy.to, bytes, kPoison);
    thread_->copies.push_back(copy);
  }

  void await_copies(int commit_copies) {
    std::erase_if(thread_->copies, [&](const PendingCopy& copy) {
      if (copy.batch < commit_copies) std::memcpy(copy.to, copy.data.data(), copy.bytes);
      return copy.batch < commit_copies;
    });
  }

  std::byte* shared_block(int64_t address, int64_t bytes, int line) {
    shared(address + bytes - 16, 16, line);
    return shared(address, 16, line);
  }

  void mbarrier_init(int64_t address, int copies, int line) {
    shared(address, 8, line);
    signals_[place_of(thread_->member, address)] = {copies};
  }

  Signal& signal_at(int64_t address, int line, std::optional<int> member = {}) {
    const auto found = signals_.find(place_of(member.value_or(thread_->member), address));
    if (found == signals_.end()) fault(line, "the signal is not open");
    return found->second;
  }

  void send(int64_t to, int member, int64_t signal, const float* four, int line) {
    signal_at(signal, line, member).sent_bytes += 16;
    std::memcpy(shared(to, 16, line) + place_of(member - thread_->member, 0), four, 16);
  }

  void bulk_copy(int64_t to, int64_t from, int bytes, int64_t address, int line) {
    Signal& signal = signal_at(address, line);
    if (std::ssize(signal.pending) == signal.copies) fault(line, "nobody has waited for the signal's last phase");
    global(from + bytes - 16, 16, line);
    const Place source = global(from, 16, line);
    expect_constant(*source.memory, line);
    signal.pending.emplace_back(shared_block(to, bytes, line), std::span(source.data, bytes));
    std::fill_n(signal.pending.back().first, bytes, kPoison);
  }

  // Warps take turns only at barriers, so one must lie between a bulk copy and the wait for it.
  void mbarrier_wait(int64_t address, int parity, int line) {
    Signal& signal = signal_at(address, line);
    if (signal.expected_bytes > 0) {
      pause(Stop::kBarrier, line);
      if (signal.sent_bytes != signal.expected_bytes) fault(line, "other bytes were sent than the signal expects");
      return;
    }
    if (signal.phase % 2 != parity) return;
    if (std::ssize(signal.pending) < signal.copies) fault(line, "a wait for bulk copies that have not begun");
    for (const auto& [to, from] : std::exchange(signal.pending, {})) std::ranges::copy(from, to);
    ++signal.phase;
  }

  // A product reads its panels at any time until the wait. One that changes in between gives NaN.
  void start_wgmma(int64_t left, int64_t right, std::vector<void*> sums, int line) {
    if (left % 1024 != 0) fault(line, "a panel is not aligned");
    Wgmma product{shared_block(left, 64L * 128, line), shared_block(right, std::ssize(sums) * 1024, line),
                  std::move(sums)};
    product.first_reading = multiply_operand_tiles(product, thread_->id);
    thread_->products.push_back(std::move(product));
  }

  void await_wgmma(int pending) {
    for (auto& products = thread_->products; std::ssize(products) > pending; products.pop_front()) {
      finish_product(products.front(), thread_->id);
    }
  }

  static inline thread_local State* running = nullptr;

  Target target_;
  MmaSums sums_;
  std::minstd_rand random_;  // Never seeded, so that a failure repeats.
  std::deque<Thread> threads_;
  std::vector<std::byte> shared_;
  std::map<int64_t, Signal> signals_;
  const Grid* grid_ = nullptr;
  int64_t group_ = 0;
  Thread* thread_ = nullptr;
  std::string fault_;
};

Machine::Machine(const Target& target, MmaSums sums) : state_(std::make_unique<State>(target, sums)) {}
Machine::~Machine() = default;

void Machine::run(const Grid& grid) { state_->run(grid); }

}  // namespace litefuse::emulator

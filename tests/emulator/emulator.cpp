#include "emulator/emulator.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "base/arithmetic.h"
#include "base/error.h"
#include "emulator/host_compiler.h"
#include "emulator/machine.h"

namespace litefuse::emulator {
namespace {

struct EmulatedBuffer final : Buffer {
  explicit EmulatedBuffer(int64_t bytes) : memory{std::vector<std::byte>(bytes, kPoison)} {}

  void write(std::span<const std::byte> bytes) override {
    ensure(bytes.size() <= memory.bytes.size(), "a write exceeds its buffer");
    std::copy(bytes.begin(), bytes.end(), memory.bytes.begin());
  }

  void read(std::span<std::byte> bytes) override {
    ensure(bytes.size() <= memory.bytes.size(), "a read exceeds its buffer");
    std::copy_n(memory.bytes.begin(), bytes.size(), bytes.begin());
  }

  Memory memory;
};

struct EmulatedKernel final : LoadedKernel {
  Grid grid;  // Without what a launch adds.
  HostLibrary library;
};

Grid grid_of(const Launch& launch) {
  Grid grid = dynamic_cast<const EmulatedKernel&>(*launch.kernel).grid;
  grid.workgroups = launch.workgroups;
  if (grid.workgroups < 1) fail("emulated {}: a launch has {} workgroups", grid.name, grid.workgroups);
  for (const Binding& binding : launch.bindings) {
    Memory& memory = dynamic_cast<EmulatedBuffer&>(*binding.buffer).memory;
    const int64_t bytes = round_up(binding.bytes, 16);
    if (binding.offset < 0 || binding.offset % 16 != 0 || binding.offset + bytes > std::ssize(memory.bytes)) {
      fail("emulated {}: {} bytes at {} cannot be bound in a buffer of {}", grid.name, bytes, binding.offset,
           memory.bytes.size());
    }
    grid.parameters.push_back({&memory, binding.offset, bytes});
  }
  return grid;
}

class EmulatedRecording final : public Recording {
 public:
  EmulatedRecording(Machine& machine, std::span<const Launch> launches) : machine_(machine) {
    for (const Launch& launch : launches) steps_.push_back({grid_of(launch), launch.after});
  }

  // Each launch, in random order, runs as early as its dependencies let it.
  void submit() override {
    std::vector<int> order(steps_.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    std::vector<bool> done(steps_.size());
    for (const int step : order) run(step, done);
  }

  double time(int repeats) override {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) submit();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / repeats;
  }

 private:
  struct Step {
    Grid grid;
    std::vector<int> after;
  };

  void run(int step, std::vector<bool>& done) {
    if (done[step]) return;
    done[step] = true;
    std::vector<int>& after = steps_[step].after;
    std::shuffle(after.begin(), after.end(), random_);
    for (const int earlier : after) {
      ensure(earlier >= 0 && earlier < step, "a launch depends on a later one");
      run(earlier, done);
    }
    machine_.run(steps_[step].grid);
  }

  Machine& machine_;
  std::vector<Step> steps_;
  std::minstd_rand random_;
};

class Emulator final : public Device {
 public:
  Emulator(const Target& target, MmaSums sums) : Device(target), machine_(target, sums) {}

  std::string compiler_identity() const override { return host_compiler_identity(); }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse /*use*/) override {
    return std::make_unique<EmulatedBuffer>(bytes);
  }

  std::string compile(const KernelSource& source) const override {
    return compile_for_host(
        source.name,
        fmt::format("#include <cuda_prelude>\n#line 1 \"{0}.cu\"\n{1}\nENTRY_POINT({0})\n", source.name, source.text));
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    if (source.threads < 1 || source.threads > target().max_workgroup_threads ||
        source.shared_bytes > target().max_shared_bytes) {
      fail("emulated {}: {} cannot run a group of {} threads with {} bytes of shared memory", source.name,
           target().name, source.threads, source.shared_bytes);
    }
    auto kernel = std::make_unique<EmulatedKernel>();
    kernel->library = load_host_library(binary);
    kernel->grid = {.name = source.name,
                    .entry = kernel->library.entry,
                    .threads = source.threads,
                    .shared_bytes = source.shared_bytes,
                    .tensor_maps = source.tensor_maps};
    constexpr std::string_view kCluster = "__cluster_dims__(";
    if (const size_t at = source.text.find(kCluster); at != std::string::npos)
      kernel->grid.cluster = std::stoi(source.text.substr(at + kCluster.size(), 4));
    return kernel;
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return std::make_unique<EmulatedRecording>(machine_, launches);
  }

  void wait() override {}

 private:
  Machine machine_;
};

}  // namespace

std::optional<std::string> why_unavailable() {
  if (host_compiler().empty()) return "the emulator needs a POSIX system with clang++ on the PATH";
  return std::nullopt;
}

std::unique_ptr<Device> open(const Target& target, MmaSums sums) {
  ensure(target.language == Language::kCuda, "the emulator runs only CUDA");
  if (const auto reason = why_unavailable()) fail("{}", *reason);
  return std::make_unique<Emulator>(target, sums);
}

}  // namespace litefuse::emulator

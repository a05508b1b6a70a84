#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "device/weight_store.h"
#include "ir/kernel.h"
#include "target/target.h"

// What a back end implements. A device has one queue: writes, submissions and reads take effect in the order of the
// calls. It must outlive all that it made. Failures throw a RunError.
namespace litefuse {

enum class BufferUse : uint8_t {
  kResident,  // The host seldom touches it.
  kTransfer,  // The host writes or reads it on every run, so it may be given pinned staging memory.
};

class Buffer {
 public:
  virtual ~Buffer() = default;

  // Sets the first bytes. The caller may reuse `bytes` as soon as this returns.
  virtual void write(std::span<const std::byte> bytes) = 0;
  // As `write`, for weights. Where the buffer can take them in pieces, deferred bytes are never whole on the host.
  virtual void upload(const Bytes& contents) { write(contents.part(0, contents.size()).as<std::byte>()); }
  // Waits for the queue, and gets the first bytes.
  virtual void read(std::span<std::byte> bytes) = 0;
  // A hint that a read comes before any further submission, so the copy can queue behind the work right away.
  virtual void prepare_read() {}
  // As `read`, into memory that is the caller's from then on, with no copy on the host. Null if the buffer cannot.
  virtual std::shared_ptr<std::byte> take(size_t /*bytes*/) { return nullptr; }

  // A read that overlaps later work, which must not write this buffer. `finish_read` waits only for what was queued
  // before `begin_read`, if the driver can tell that apart.
  virtual void begin_read() { prepare_read(); }
  virtual void finish_read(std::span<std::byte> bytes) { read(bytes); }
  // The pinned staging memory, if there is any. A `write` from it or a `read` into it makes no copy on the host.
  virtual std::span<std::byte> pinned_memory() { return {}; }
  // Sets the first bytes to those of another buffer of the same device. Neither is an image.
  virtual void copy_from(Buffer& source, size_t bytes) {
    std::vector<std::byte> contents(bytes);
    source.read(contents);
    write(contents);
  }
};

// A kernel as text, with what a launch of it needs.
struct KernelSource {
  std::string name;  // Of the entry point.
  std::string text;
  int threads = 1;
  int64_t shared_bytes = 0;
  std::vector<ir::Parameter> parameters;
  std::vector<ir::TensorMap> tensor_maps;
};

// The driver will not take a kernel, although it may take a smaller one.
class KernelRefused : public RunError {
 public:
  KernelRefused(const std::string& message, const KernelSource& source)
      : RunError(message), threads(source.threads), shared_bytes(source.shared_bytes) {}

  int threads;
  int64_t shared_bytes;
};

// A kernel that is loaded on a device.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

struct Binding {
  Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Launch {
  const LoadedKernel* kernel = nullptr;
  int64_t workgroups = 1;
  std::vector<Binding> bindings;  // One for each of the kernel's parameters.
  std::vector<int> after;         // Earlier launches that must end first. Running in list order is always right.
  double flops = 0;
};

// Launches that are ready to be replayed. Their kernels and buffers must outlive it.
class Recording {
 public:
  virtual ~Recording() = default;

  // Queues one run, and may return before it ends.
  virtual void submit() = 0;
  // Runs `repeats` times back to back, waits, and gives the mean microseconds of a run on the device's clock.
  virtual double time(int repeats) = 0;
  // How it is replayed, for `bench` and `profile`.
  virtual std::string description() const { return "launches in order"; }
};

// `compile` may be called from many threads at once; all else from any thread, but from one at a time.
class Device {
 public:
  explicit Device(Target target) : target_(std::move(target)) {}
  virtual ~Device() = default;

  // What the driver reports, less what the probes or a refused kernel have shown that it cannot do.
  const Target& target() const { return target_; }
  void set_target(Target target) { target_ = std::move(target); }
  // Cache key of the compiler: its version and flags, the device and the driver, without the kernel source. Empty if
  // binaries must not be stored.
  virtual std::string compiler_identity() const = 0;
  // Changes with the driver's version, also where binaries are not stored.
  virtual std::string driver_identity() const { return compiler_identity(); }

  // The contents are undefined.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) = 0;
  // For a format that the target supports. `write` and `read` take all its texels; a Binding's offset is 0.
  virtual std::unique_ptr<Buffer> allocate_image(const ImageFormat& /*format*/) {
    internal_error("the device has no images");
  }
  // Gives a binary that `load` takes, also in another process with the same compiler_identity.
  virtual std::string compile(const KernelSource& source) const = 0;
  virtual std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) = 0;
  virtual std::unique_ptr<Recording> record(std::span<const Launch> launches) = 0;
  // A kernel of the back end's own that speeds up transfers. It is compiled and cached with the first program's.
  virtual std::optional<KernelSource> missing_copy_kernel() const { return std::nullopt; }
  virtual void set_copy_kernel(std::unique_ptr<LoadedKernel> /*kernel*/) {}
  // Starts queued work that the driver would else hold back until somebody waits.
  virtual void flush() {}
  // Returns when all that was queued has ended.
  virtual void wait() = 0;

  WeightStore<Buffer>& weights() { return weights_; }

 private:
  Target target_;
  WeightStore<Buffer> weights_;
};

// A device that a back end has found. Each call of `open` gives a queue of its own on it.
struct DeviceOffer {
  std::string name;
  bool is_gpu = false;
  std::function<std::unique_ptr<Device>()> open;
};

}  // namespace litefuse

#include "backends/cuda/backend.h"

#include <array>
#include <mutex>

#include "backends/cuda/compiler.h"
#include "backends/cuda/graph.h"
#include "backends/cuda/pool.h"
#include "backends/cuda/resources.h"
#include "base/error.h"
#include "base/files.h"
#include "base/os.h"
#include "device/interop.h"
#include "target/vendors.h"

namespace litefuse::cuda {
namespace {

constexpr int kFirstDriverWithEdgeData = 12030;

// What all sessions on one GPU share.
class Gpu {
 public:
  Gpu(const Driver& driver, int handle, int driver_version)
      : driver_(driver),
        handle_(handle),
        driver_version_(driver_version),
        compiler_(Compiler::find(10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor), driver_version)),
        target_(describe()),
        reaches_pinned_pages_(attribute(kSameAddressForPinnedPages) != 0) {}

  const Compiler& compiler() const { return compiler_; }
  const Target& target() const { return target_; }
  int driver_version() const { return driver_version_; }
  bool reaches_pinned_pages() const { return reaches_pinned_pages_; }

  // Made on first use and then kept, as making it takes far longer than loading a model.
  Context context() {
    const std::scoped_lock lock(mutex_);
    if (context_ == nullptr) driver_.check(driver_.context_retain(&context_, handle_), "open the device");
    return {driver_, context_};
  }

 private:
  int attribute(int which) const {
    int value = 0;
    driver_.check(driver_.device_attribute(&value, which, handle_), "query the device");
    return value;
  }

  Target describe() const {
    std::array<char, 256> name{};
    driver_.check(driver_.device_name(name.data(), name.size() - 1, handle_), "query the device");
    size_t memory = 0;
    driver_.check(driver_.device_memory(&memory, handle_), "query the device");
    Target target;
    target.name = name.data();
    target.language = Language::kCuda;
    target.architecture = compiler_.architecture();
    target.compute_units = attribute(kMultiprocessorCount);
    target.max_workgroup_threads = attribute(kMaxThreadsPerBlock);
    target.max_shared_bytes = attribute(kSharedPerBlockOptIn);
    target.shared_bytes_per_unit = attribute(kSharedPerMultiprocessor);
    target.max_allocation_bytes = static_cast<int64_t>(memory);
    target.vendor = Vendor::kNvidia;
    target.half_arithmetic =
        target.architecture >= 53 && target.architecture != 61;  // sm_61 runs fp16 arithmetic at 1/64 of the fp32 rate.
    target.subgroup_size = 32;
    if (target.architecture >= 75 && !lacks_tensor_cores(target.name)) target.matrix = MmaShape{};
    target.int8_mma = target.architecture >= 80;
    target.int8_dot = target.architecture >= 61;
    target.async_copies = target.architecture >= 80;
    // PTX for sm_90 would make each bulk copy a call into the driver on sm_120.
    target.bulk_copies = target.architecture >= 90 && compiler_.knows_gpu();
    target.wgmma = target.architecture == 90 && compiler_.knows_gpu();
    target.dependent_launch =
        target.architecture >= 90 && driver_version_ >= kFirstDriverWithEdgeData && driver_.graph_add_edges != nullptr;
    return target;
  }

  const Driver& driver_;
  int handle_;
  int driver_version_;
  Compiler compiler_;
  Target target_;
  bool reaches_pinned_pages_;
  std::mutex mutex_;
  ContextHandle context_ = nullptr;
};

// A profiler cannot tell overlapping kernels apart, so the environment may turn that off.
Overlap allowed_overlap() {
  const std::string value = environment("LITEFUSE_CUDA_OVERLAP").value_or("all");
  if (value == "all") return Overlap::kAll;
  if (value == "chains") return Overlap::kChains;
  if (value == "none") return Overlap::kNone;
  reject("LITEFUSE_CUDA_OVERLAP is \"{}\"; it must be all, chains or none", value);
}

class CudaDevice final : public Device, public Interop {
 public:
  CudaDevice(std::shared_ptr<Gpu> gpu, int ordinal)
      : Device(gpu->target()),
        gpu_(std::move(gpu)),
        ordinal_(ordinal),
        stream_(gpu_->context()),
        pool_(std::make_shared<Pool>(stream_.context())) {}
  // The copy kernel may still be ending after it has raised its flags, so its module must wait for the stream.
  ~CudaDevice() override { stream_.note_copy(); }

  std::string compiler_identity() const override {
    return fmt::format("{}; {}; driver {}", gpu_->compiler().identity(), target().name, gpu_->driver_version());
  }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override {
    return std::make_unique<Memory>(stream_, bytes, use, gpu_->reaches_pinned_pages());
  }

  std::string compile(const KernelSource& source) const override {
    return gpu_->compiler().compile(source.name, source.text);
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    return std::make_unique<Module>(stream_, source, binary);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_graph(stream_, launches, target().dependent_launch ? allowed_overlap() : Overlap::kNone,
                        dynamic_cast<const Module*>(copy_kernel_.get()));
  }

  std::optional<KernelSource> missing_copy_kernel() const override {
    return copy_kernel_ ? std::nullopt : std::optional(copy_kernel_source());
  }
  void set_copy_kernel(std::unique_ptr<LoadedKernel> kernel) override { copy_kernel_ = std::move(kernel); }

  void flush() override { stream_.flushed(); }
  void wait() override { stream_.wait(); }

  int ordinal() const override { return ordinal_; }
  uintptr_t stream() const override { return reinterpret_cast<uintptr_t>(stream_.handle()); }
  void* address(Buffer& buffer) const override {
    return reinterpret_cast<void*>(dynamic_cast<Memory&>(buffer).address());  // NOLINT(performance-no-int-to-ptr)
  }
  void borrow_stream(uintptr_t stream) override {
    stream_.borrow(reinterpret_cast<StreamHandle>(stream));  // NOLINT(performance-no-int-to-ptr)
  }
  void return_stream() noexcept override { stream_.give_back(); }

  void copy_in(Buffer& to, const void* from, size_t bytes) override {
    stream_.copy(dynamic_cast<Memory&>(to).address(), reinterpret_cast<Address>(from), bytes);
  }

  std::shared_ptr<void> copy_out(Buffer& from, size_t bytes) override {
    std::shared_ptr<void> memory = pool_->take(bytes);
    stream_.copy(reinterpret_cast<Address>(memory.get()), dynamic_cast<Memory&>(from).address(), bytes);
    return memory;
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  int ordinal_;
  Stream stream_;
  std::shared_ptr<Pool> pool_;
  std::unique_ptr<LoadedKernel> copy_kernel_;
};

}  // namespace

std::vector<DeviceOffer> find_devices_of(const Driver& driver) {
  driver.check(driver.init(0), "start");
  int version = 0;
  driver.check(driver.version(&version), "tell its version");
  int count = 0;
  driver.check(driver.device_count(&count), "count its devices");
  std::vector<DeviceOffer> offers;
  std::string problem = "the driver lists no GPU";
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      int handle = 0;
      driver.check(driver.device_get(&handle, ordinal), "find a device");
      const auto gpu = std::make_shared<Gpu>(driver, handle, version);
      offers.push_back(
          {gpu->target().name, true, [gpu, ordinal] { return std::make_unique<CudaDevice>(gpu, ordinal); }});
    } catch (const RunError& error) {
      problem = error.what();  // One GPU that is too old for NVRTC must not hide the others.
    }
  }
  if (offers.empty()) fail("{}", problem);
  return offers;
}

std::vector<DeviceOffer> find_devices() {
  static const Driver driver = load_driver(os::kIsWindows ? "nvcuda.dll" : "libcuda.so.1");
  return find_devices_of(driver);
}

}  // namespace litefuse::cuda

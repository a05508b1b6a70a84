#include "backends/opencl/backend.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "backends/opencl/describe.h"
#include "backends/opencl/image.h"
#include "backends/opencl/resources.h"
#include "base/error.h"

namespace litefuse::opencl {
namespace {

bool is_usable(cl_device_id device) {
  const std::string version = device_text(device, CL_DEVICE_VERSION);
  return device_value<uint32_t>(device, CL_DEVICE_AVAILABLE) != 0 &&
         device_value<uint32_t>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0 && !version.starts_with("OpenCL 1.0") &&
         !version.starts_with("OpenCL 1.1");
}

// What all sessions on one device share.
class Hardware {
 public:
  Hardware(cl_platform_id platform, cl_device_id device) : platform_(platform), target_(describe(platform, device)) {
    context_.device = device;
    context_.target = target_;
    context_.build_options = "-cl-std=CL1.2 -w";
    if ((device_value<uint64_t>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
      context_.build_options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    // PoCL builds machine code once for a binary, and again at the first launch: asking for one doubles the wait.
    const std::string platform_version = query_text(driver().clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
    builds_alone_ = platform_version.find("Oclgrind") != std::string::npos;
    context_.recompiles_binaries = platform_version.find("PoCL") != std::string::npos;
    identity_ =
        fmt::format("{}; {}; {}; driver {}; {}", platform_version, target_.name, device_text(device, CL_DEVICE_VERSION),
                    device_text(device, CL_DRIVER_VERSION), context_.build_options);
  }

  const Target& target() const { return target_; }
  const std::string& identity() const { return identity_; }

  // Oclgrind crashes when two threads build at once.
  std::unique_lock<std::mutex> lock_for_building() {
    return builds_alone_ ? std::unique_lock(building_) : std::unique_lock<std::mutex>();
  }

  // Made on first use and then kept, as making it takes far longer than loading a model.
  const Context& context() {
    const std::scoped_lock lock(mutex_);
    if (opened_.empty() || *opened_.back().is_lost) {
      Context context = context_;
      context.is_lost = std::make_shared<std::atomic<bool>>(false);
      const std::array<intptr_t, 3> properties = {CL_CONTEXT_PLATFORM, reinterpret_cast<intptr_t>(platform_), 0};
      context.handle =
          create("open the device", driver().clCreateContext, properties.data(), 1, &context_.device, nullptr, nullptr);
      opened_.push_back(std::move(context));
    }
    return opened_.back();
  }

 private:
  cl_platform_id platform_;
  Target target_;
  std::string identity_;
  bool builds_alone_ = false;
  std::mutex building_;
  std::mutex mutex_;
  Context context_;            // Without a handle.
  std::list<Context> opened_;  // All but the last were lost, and sessions may still refer to them.
};

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(std::shared_ptr<Hardware> hardware)
      : Device(hardware->target()), hardware_(std::move(hardware)), queue_(hardware_->context(), 0) {}

  std::string compiler_identity() const override {
    return queue_.context().recompiles_binaries ? "" : driver_identity();
  }
  std::string driver_identity() const override { return hardware_->identity(); }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override {
    // Some drivers only notice when the buffer is first used.
    if (bytes > target().max_allocation_bytes)
      fail("{} bytes are more than {} allows in one buffer", bytes, target().name);
    return allocate_buffer(queue_, bytes, use == BufferUse::kTransfer);
  }

  std::unique_ptr<Buffer> allocate_image(const ImageFormat& format) override {
    return std::make_unique<Image>(queue_, format);
  }

  std::string compile(const KernelSource& source) const override {
    const auto lock = hardware_->lock_for_building();
    return compile_program(queue_.context(), source);
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    const auto lock = hardware_->lock_for_building();
    return load_program(queue_.context(), source, binary);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_launches(queue_, launches, target());
  }

  void flush() override { check(driver().clFlush(queue_.handle()), "start its work"); }
  void wait() override { queue_.wait(); }

 private:
  std::shared_ptr<Hardware> hardware_;
  CommandQueue queue_;
};

// A driver whose hardware is absent answers with an error, which counts as no devices.
std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  constexpr uint64_t kTypes = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
  uint32_t count = 0;
  if (driver().clGetDeviceIDs(platform, kTypes, 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_device_id> devices(count);
  if (driver().clGetDeviceIDs(platform, kTypes, count, devices.data(), nullptr) != CL_SUCCESS) return {};
  return devices;
}

}  // namespace

std::vector<DeviceOffer> find_devices() {
  uint32_t count = 0;
  check(driver().clGetPlatformIDs(0, nullptr, &count), "start");
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(driver().clGetPlatformIDs(count, platforms.data(), nullptr), "start");
  std::vector<DeviceOffer> offers;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : devices_of(platform)) {
      if (!is_usable(device)) continue;
      const auto hardware = std::make_shared<Hardware>(platform, device);
      const Target& target = hardware->target();
      const auto position = target.is_cpu ? offers.end()
                                          : std::find_if(offers.begin(), offers.end(),
                                                         [](const DeviceOffer& offer) { return !offer.is_gpu; });
      offers.insert(position,
                    {target.name, !target.is_cpu, [hardware] { return std::make_unique<OpenClDevice>(hardware); }});
    }
  }
  if (offers.empty()) fail("no driver lists a device with OpenCL 1.2 or later");
  return offers;
}

}  // namespace litefuse::opencl

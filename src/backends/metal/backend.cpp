#include "backends/metal/backend.h"

#include <map>
#include <mutex>

#include "backends/metal/describe.h"
#include "backends/metal/pipeline.h"
#include "backends/metal/resources.h"
#include "base/os.h"

namespace litefuse::metal {
namespace {

struct Hardware {
  Object device;
  Target target;
  bool unified_memory = false;
};

class MetalDevice final : public Device {
 public:
  explicit MetalDevice(const Hardware& hardware)
      : Device(hardware.target), hardware_(hardware), queue_(hardware.device) {}

  // The system keeps compiled kernels in a cache of its own.
  std::string compiler_identity() const override { return ""; }

  // Metal's drivers come with the operating system.
  std::string driver_identity() const override {
    return fmt::format("Metal; {}; {}", target().name, os::system_version());
  }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override {
    if (bytes > target().max_allocation_bytes) {
      fail("{} bytes are more than {} allows in one buffer", bytes, target().name);
    }
    return allocate_buffer(queue_, bytes, hardware_.unified_memory || use == BufferUse::kTransfer);
  }

  std::unique_ptr<Buffer> allocate_image(const ImageFormat& format) override {
    return allocate_texture(queue_, format);
  }

  // There is no binary to give. The pipeline is built here, where threads work in parallel, and waits for `load`.
  std::string compile(const KernelSource& source) const override {
    std::unique_ptr<Pipeline> pipeline = build_pipeline(hardware_.device, target(), source);
    const std::scoped_lock lock(mutex_);
    compiled_.emplace(source.text, std::move(pipeline));
    return "";
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& /*binary*/) override {
    const std::scoped_lock lock(mutex_);
    if (auto entry = compiled_.extract(source.text)) return std::move(entry.mapped());
    return build_pipeline(hardware_.device, target(), source);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_launches(queue_, launches);
  }

  void wait() override {
    const AutoreleasePool pool(queue_.runtime());
    queue_.wait();
  }

 private:
  Hardware hardware_;
  Queue queue_;
  mutable std::mutex mutex_;
  mutable std::multimap<std::string, std::unique_ptr<Pipeline>> compiled_;
};

}  // namespace

std::vector<DeviceOffer> find_devices_in(const Runtime& runtime) {
  const AutoreleasePool pool(runtime);
  const Object devices(runtime, runtime.copy_all_devices());
  std::vector<DeviceOffer> offers;
  for (const bool low_power : {false, true}) {
    for (Count i = 0; devices && i < devices.send(kCount); ++i) {
      const Object device = devices.send(kObjectAt, i);
      if (device.send(kIsLowPower) != low_power) continue;
      const std::optional<Target> target = describe(device);
      if (!target) continue;
      const Hardware hardware{device, *target, device.send(kHasUnifiedMemory)};
      offers.push_back({target->name, true, [hardware] { return std::make_unique<MetalDevice>(hardware); }});
    }
  }
  if (offers.empty()) fail("there is no GPU of Metal's family Mac 2, or Apple 7 or later");
  return offers;
}

std::vector<DeviceOffer> find_devices() {
  static const Runtime runtime = load_runtime();
  return find_devices_in(runtime);
}

}  // namespace litefuse::metal

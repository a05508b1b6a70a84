#include "backends/vulkan/backend.h"

#include <fmt/format.h>

#include <list>
#include <map>

#include "backends/vulkan/memory.h"
#include "backends/vulkan/pipeline.h"
#include "backends/vulkan/recording.h"
#include "base/error.h"

namespace litefuse::vulkan {
namespace {

class Hardware {
 public:
  Hardware(VkPhysicalDevice physical, uint32_t queue_family, uint32_t timestamp_bits)
      : physical_(physical),
        queue_family_(queue_family),
        timestamp_bits_(timestamp_bits),
        capabilities_(query_capabilities(physical)),
        target_(describe(capabilities_)) {}

  const Target& target() const { return target_; }
  const VkPhysicalDeviceProperties& properties() const { return capabilities_.general; }

  // Opened on first use and then kept, as opening takes far longer than loading a model.
  const Context& context() {
    const std::scoped_lock lock(opening_);
    if (contexts_.empty() || contexts_.back().is_lost) {
      VkDevice device = create_device(physical_, capabilities_, queue_family_);
      Context& context = contexts_.emplace_back();
      context.capabilities = capabilities_;
      context.target = target_;
      context.queue_family = queue_family_;
      context.timestamp_bits = timestamp_bits_;
      context.device = device;
      vk().GetPhysicalDeviceMemoryProperties(physical_, &context.memory);
      vk().GetDeviceQueue(device, queue_family_, 0, &context.queue);
    }
    return contexts_.back();
  }

 private:
  VkPhysicalDevice physical_;
  uint32_t queue_family_;
  uint32_t timestamp_bits_;
  Capabilities capabilities_;
  Target target_;
  std::mutex opening_;
  std::list<Context> contexts_;  // All but the last were lost, and sessions may still refer to them.
};

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(std::shared_ptr<Hardware> hardware)
      : Device(hardware->target()), hardware_(std::move(hardware)), queue_(hardware_->context()) {}

  std::string compiler_identity() const override {
    const VkPhysicalDeviceProperties& properties = hardware_->properties();
    return fmt::format("Vulkan; {}; driver {}; cache {:02x}", target().name, properties.driverVersion,
                       fmt::join(properties.pipelineCacheUUID, ""));
  }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override {
    return allocate_buffer(queue_, bytes, use);
  }

  std::unique_ptr<Buffer> allocate_image(const ImageFormat& format) override {
    return vulkan::allocate_image(queue_, format);
  }

  std::string compile(const KernelSource& source) const override {
    auto pipeline = std::make_unique<Pipeline>(queue_.context(), target(), source, "");
    std::string binary = pipeline->cache_data();
    const std::scoped_lock lock(compiled_mutex_);
    compiled_[key_of(source)] = std::move(pipeline);
    return binary;
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    {
      const std::scoped_lock lock(compiled_mutex_);
      if (auto compiled = compiled_.extract(key_of(source))) return std::move(compiled.mapped());
    }
    return std::make_unique<Pipeline>(queue_.context(), target(), source, binary);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_launches(queue_, launches, target());
  }

  void flush() override { queue_.flush(VkFence{}); }
  void wait() override { queue_.wait(); }

 private:
  // The code does not show parameters that it never touches.
  static std::string key_of(const KernelSource& source) {
    std::string key;
    for (const ir::Parameter& parameter : source.parameters) {
      key += fmt::format("{} {},", name(parameter.storage), parameter.written);
    }
    return key + source.text;
  }

  std::shared_ptr<Hardware> hardware_;
  CommandQueue queue_;
  // Pipelines wait here for `load`, since a driver whose cache holds nothing would compile them again.
  mutable std::mutex compiled_mutex_;
  mutable std::map<std::string, std::unique_ptr<Pipeline>> compiled_;
};

// Null if the device cannot serve.
std::shared_ptr<Hardware> examine(VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties properties;
  vk().GetPhysicalDeviceProperties(physical, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_1) return nullptr;
  const auto families = list<VkQueueFamilyProperties>(vk().GetPhysicalDeviceQueueFamilyProperties, physical);
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    return std::make_shared<Hardware>(physical, i, families[i].timestampValidBits);
  }
  return nullptr;
}

int rank(const std::shared_ptr<Hardware>& hardware) {
  if (hardware->properties().deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 0;
  return hardware->target().is_cpu ? 2 : 1;
}

}  // namespace

std::vector<DeviceOffer> find_devices() {
  std::vector<std::shared_ptr<Hardware>> usable;
  for (VkPhysicalDevice physical : list<VkPhysicalDevice>(vk().EnumeratePhysicalDevices, vk().instance)) {
    if (auto hardware = examine(physical)) usable.push_back(std::move(hardware));
  }
  if (usable.empty()) fail("no driver lists a device with Vulkan 1.1 or later");
  std::ranges::stable_sort(usable, {}, rank);
  std::vector<DeviceOffer> offers;
  offers.reserve(usable.size());
  for (const std::shared_ptr<Hardware>& hardware : usable) {
    const Target& target = hardware->target();
    offers.push_back({target.name, !target.is_cpu, [hardware] { return std::make_unique<VulkanDevice>(hardware); }});
  }
  return offers;
}

}  // namespace litefuse::vulkan

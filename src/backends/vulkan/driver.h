#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "backends/vulkan/extensions.h"

namespace litefuse::vulkan {

// clang-format off
#define LITEFUSE_VULKAN_FUNCTIONS(X) \
  X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties) \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) \
  X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(GetDeviceQueue) X(QueueSubmit) \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(GetFenceStatus) X(WaitForFences) \
  X(AllocateMemory) X(FreeMemory) X(MapMemory) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
  X(CreateBufferView) X(DestroyBufferView) X(CreateImageView) X(DestroyImageView) \
  X(CreateImage) X(DestroyImage) X(GetImageMemoryRequirements) X(BindImageMemory) \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData) \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
  X(CreateComputePipelines) X(DestroyPipeline) \
  X(CreateDescriptorPool) X(DestroyDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets) \
  X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers) \
  X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdPipelineBarrier) X(CmdBindPipeline) X(CmdBindDescriptorSets) \
  X(CmdDispatch) X(CmdDispatchBase) X(CmdCopyBuffer) X(CmdCopyBufferToImage) X(CmdCopyImageToBuffer) \
  X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool) X(CmdWriteTimestamp) X(GetQueryPoolResults)
// clang-format on

struct Driver {
#define LITEFUSE_MEMBER(name) PFN_vk##name name = nullptr;
  LITEFUSE_VULKAN_FUNCTIONS(LITEFUSE_MEMBER)
#undef LITEFUSE_MEMBER
  VkResult (*list_matrices)(VkPhysicalDevice, uint32_t*, MatrixProperties*) = nullptr;  // May stay null.
  VkInstance instance = nullptr;
  bool validating = false;
};

// The system's loader, with an instance that lasts as long as the process. Throws a RunError if there is none.
const Driver& vk();

// Asks for the Khronos validation layer, if it is installed. Only a call before the first of `vk` counts.
void report_validation_messages_to(void (*listener)(const char* message));

// Throws a RunError that says "Vulkan could not `action`" and why.
[[noreturn]] void raise(VkResult result, const std::string& action);

inline void check(VkResult result, const char* action) {
  if (result < VK_SUCCESS) raise(result, action);
}

// For the queries that first give a count and then the items. `leading` are the parameters before the count.
template <typename Item, typename Query, typename... Args>
std::vector<Item> list(Query query, Args... leading) {
  uint32_t count = 0;
  query(leading..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) query(leading..., &count, items.data());
  items.resize(count);
  return items;
}

// Puts a structure into the chain that begins at `head`.
template <typename Head, typename Structure>
void chain(Head& head, Structure& structure) {
  structure.pNext = const_cast<void*>(head.pNext);
  head.pNext = &structure;
}

// An object of a device.
template <typename Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  template <typename Info>
  Owned(const char* action, VkDevice device, const Info& info,
        VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*), Destroy destroy)
      : device_(device), destroy_(destroy) {
    check(create(device, &info, nullptr, &handle_), action);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != Handle{}) destroy_(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = nullptr;
  Handle handle_{};
  Destroy destroy_ = nullptr;
};

}  // namespace litefuse::vulkan

#pragma once

#include <string>
#include <vector>

#include "backends/vulkan/queue.h"
#include "device/device.h"

namespace litefuse::vulkan {

class Pipeline final : public LoadedKernel {
 public:
  // `cached` is empty, or the `cache_data` of the same source. The driver compiles whatever that does not hold.
  Pipeline(const Context& context, const Target& target, const KernelSource& source, const std::string& cached);

  std::string cache_data() const;

  const std::vector<VkDescriptorType>& descriptors() const { return descriptors_; }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  VkPipeline handle() const { return pipeline_.get(); }

 private:
  void lay_out(const Context& context, const KernelSource& source);

  VkDevice device_;
  std::vector<VkDescriptorType> descriptors_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace litefuse::vulkan

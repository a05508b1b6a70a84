#include "backends/vulkan/pipeline.h"

#include <cstring>

#include "base/error.h"

namespace litefuse::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;

std::vector<uint32_t> words_of(const KernelSource& source) {
  constexpr uint32_t kMagic = 0x07230203;
  std::vector<uint32_t> words(std::max(source.text.size() / 4, kHeaderWords));
  std::memcpy(words.data(), source.text.data(), source.text.size() / 4 * 4);
  if (words[0] != kMagic) fail("Vulkan could not compile {}: it is not SPIR-V", source.name);
  return words;
}

// A module's capabilities come first, in two words each.
bool uses_subgroups(const std::vector<uint32_t>& words) {
  constexpr uint32_t kCapabilityInstruction = 2U << 16U | 17U;
  constexpr uint32_t kSubgroupCapability = 61;
  for (size_t i = kHeaderWords; i + 1 < words.size() && words[i] == kCapabilityInstruction; i += 2) {
    if (words[i + 1] == kSubgroupCapability) return true;
  }
  return false;
}

VkDescriptorType descriptor_of(const ir::Parameter& parameter) {
  if (parameter.storage == Storage::kBuffer) return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  if (parameter.storage == Storage::kImageBuffer) {
    return parameter.written ? VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
  }
  return parameter.written ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
}

}  // namespace

Pipeline::Pipeline(const Context& context, const Target& target, const KernelSource& source, const std::string& cached)
    : device_(context.device) {
  const std::vector<uint32_t> words = words_of(source);
  const std::string action = "compile " + source.name;
  lay_out(context, source);
  const VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = words.size() * 4, .pCode = words.data()};
  const Owned<VkShaderModule> shader(action.c_str(), device_, code, vk().CreateShaderModule, vk().DestroyShaderModule);
  const VkPipelineCacheCreateInfo cache = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                           .initialDataSize = cached.size(),
                                           .pInitialData = cached.empty() ? nullptr : cached.data()};
  cache_ = {"make a pipeline cache", device_, cache, vk().CreatePipelineCache, vk().DestroyPipelineCache};

  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .module = shader.get(),
                                                .pName = source.name.c_str()},
                                      .layout = layout_.get()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(context.target.subgroup_size)};
  if (uses_subgroups(words)) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (context.capabilities.pins_subgroups()) info.stage.pNext = &size;
  }
  if (target.max_submission_flops > 0) info.flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
  VkPipeline pipeline{};
  try {
    check(vk().CreateComputePipelines(device_, cache_.get(), 1, &info, nullptr, &pipeline), action.c_str());
  } catch (const RunError& error) {
    // Drivers differ in the code that they give for a kernel that needs too many registers.
    throw KernelRefused(error.what(), source);
  }
  pipeline_ = {device_, pipeline, vk().DestroyPipeline};
}

void Pipeline::lay_out(const Context& context, const KernelSource& source) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (const ir::Parameter& parameter : source.parameters) {
    descriptors_.push_back(descriptor_of(parameter));
    bindings.push_back({static_cast<uint32_t>(bindings.size()), descriptors_.back(), 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const int64_t buffers = std::ranges::count(descriptors_, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
  const int64_t limit = context.capabilities.general.limits.maxPerStageDescriptorStorageBuffers;
  if (buffers > limit) fail("{} needs {} buffers, and {} binds {}", source.name, buffers, context.target.name, limit);
  const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = static_cast<uint32_t>(bindings.size()),
                                               .pBindings = bindings.data()};
  set_layout_ = {"lay out a kernel", device_, set, vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout};
  const VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout_.get()};
  layout_ = {"lay out a kernel", device_, layout, vk().CreatePipelineLayout, vk().DestroyPipelineLayout};
}

std::string Pipeline::cache_data() const {
  size_t size = 0;
  check(vk().GetPipelineCacheData(device_, cache_.get(), &size, nullptr), "read a pipeline cache");
  std::string data(size, '\0');
  check(vk().GetPipelineCacheData(device_, cache_.get(), &size, data.data()), "read a pipeline cache");
  data.resize(size);
  return data;
}

}  // namespace litefuse::vulkan

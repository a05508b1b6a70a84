#include "backends/vulkan/capabilities.h"

#include "base/files.h"

namespace litefuse::vulkan {
namespace {

bool enables(const Capabilities& capabilities, std::string_view extension) {
  return std::ranges::find(capabilities.extensions, extension) != capabilities.extensions.end();
}

// The same chain serves to ask for features and to enable them.
void chain_features(VkPhysicalDeviceFeatures2& head, Capabilities& c) {
  chain(head, c.storage16);
  if (enables(c, VK_KHR_8BIT_STORAGE_EXTENSION_NAME)) chain(head, c.storage8);
  if (enables(c, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) chain(head, c.small_types);
  if (enables(c, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(head, c.subgroup_control);
  if (enables(c, VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME)) chain(head, c.shared_layout);
  if (enables(c, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME)) chain(head, c.memory_model);
  if (enables(c, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(head, c.dots);
  if (enables(c, kMatrixExtension)) chain(head, c.matrices);
}

}  // namespace

bool Capabilities::pins_subgroups() const {
  return subgroup_sizes.minSubgroupSize != subgroup_sizes.maxSubgroupSize &&
         subgroup_control.subgroupSizeControl != VK_FALSE &&
         (subgroup_sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

Capabilities query_capabilities(VkPhysicalDevice device) {
  const auto offered = list<VkExtensionProperties>(vk().EnumerateDeviceExtensionProperties, device, nullptr);
  const std::string ignored = environment("LITEFUSE_VULKAN_IGNORE").value_or("");
  const auto offers = [&](std::string_view name) {
    return ignored.find(name) == std::string::npos &&
           std::ranges::any_of(offered, [&](const VkExtensionProperties& e) { return e.extensionName == name; });
  };
  Capabilities c;
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  chain(properties, c.subgroups);
  chain(properties, c.allocations);
  if (offers(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(properties, c.subgroup_sizes);
  if (offers(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) chain(properties, c.floats);
  if (offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(properties, c.nvidia_cores);
  if (offers(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) chain(properties, c.amd_cores);
  if (offers(VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME)) chain(properties, c.arm_cores);
  if (offers(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(properties, c.dot_speeds);
  vk().GetPhysicalDeviceProperties2(device, &properties);
  c.general = properties.properties;

  std::vector<const char*> wanted = {
      VK_KHR_8BIT_STORAGE_EXTENSION_NAME,          VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
      VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
      VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,   VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME};
  // A driver that offers the portability subset, as MoltenVK does, requires it to be enabled.
  wanted.push_back("VK_KHR_portability_subset");
  // It needs SPIR-V 1.4.
  if (c.general.apiVersion >= VK_API_VERSION_1_2)
    wanted.push_back(VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME);
  if (vk().list_matrices != nullptr) wanted.push_back(kMatrixExtension);
  for (const char* extension : wanted) {
    if (offers(extension)) c.extensions.push_back(extension);
  }

  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  chain_features(features, c);
  vk().GetPhysicalDeviceFeatures2(device, &features);
  c.basic = features.features;
  if (c.matrices.matrices != 0) c.matrix_shapes = list<MatrixProperties>(vk().list_matrices, device);
  return c;
}

VkDevice create_device(VkPhysicalDevice device, Capabilities capabilities, uint32_t queue_family) {
  // Kernels keep within their buffers, and checks of bounds would slow them.
  capabilities.matrices.robust_access = 0;
  VkPhysicalDeviceFeatures2 features = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
      .features = {.shaderInt64 = capabilities.basic.shaderInt64, .shaderInt16 = capabilities.basic.shaderInt16}};
  chain_features(features, capabilities);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = static_cast<uint32_t>(capabilities.extensions.size()),
                                   .ppEnabledExtensionNames = capabilities.extensions.data()};
  VkDevice created = nullptr;
  check(vk().CreateDevice(device, &info, nullptr, &created), "open the device");
  return created;
}

}  // namespace litefuse::vulkan

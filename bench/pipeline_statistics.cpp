// Usage: pipeline_statistics SUBGROUP_SIZE KERNEL.spv...
// Compiles kernels on the first Vulkan device, and prints what its compiler says about each, as lines of "file, name,
// value" with tabs between. It runs nothing, so Mesa's drivers serve without their GPU. It does not link litefuse, so
// that a change to the compiler needs no new build for the phones' drivers, which exist only for ARM.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <vector>

namespace {

PFN_vkGetInstanceProcAddr find_function = nullptr;
VkInstance instance = nullptr;

#define VK(name) reinterpret_cast<PFN_vk##name>(find_function(instance, "vk" #name))

void require(bool condition, const std::string& problem) {
  if (condition) return;
  std::fprintf(stderr, "pipeline_statistics: %s\n", problem.c_str());
  std::_Exit(1);
}

std::vector<uint32_t> read_words(const char* path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  require(file.good(), std::string("cannot read ") + path);
  std::vector<uint32_t> words(file.tellg() / 4);
  file.seekg(0).read(reinterpret_cast<char*>(words.data()), static_cast<std::streamsize>(4 * words.size()));
  return words;
}

struct Interface {
  std::string entry_point;
  bool uses_subgroups = false;
  std::map<uint32_t, VkDescriptorType> descriptors;  // By binding.
};

VkDescriptorType image_descriptor(std::span<const uint32_t> image_type) {
  const bool is_written = image_type[7] == 2;
  if (image_type[3] == spv::DimBuffer)
    return is_written ? VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
  return is_written ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
}

// SPIR-V puts decorations before types, and types before variables.
Interface reflect(std::span<const uint32_t> words) {
  constexpr size_t kHeaderWords = 5;
  Interface interface;
  std::map<uint32_t, uint32_t> bindings;        // By variable.
  std::map<uint32_t, VkDescriptorType> images;  // By the type of an image, or of a pointer to one.
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16U) {
    const std::span<const uint32_t> in = words.subspan(at, words[at] >> 16U);
    const uint32_t op = in[0] & 0xFFFFU;
    if (op == spv::OpCapability && in[1] == spv::CapabilityGroupNonUniform) interface.uses_subgroups = true;
    if (op == spv::OpEntryPoint) interface.entry_point = reinterpret_cast<const char*>(&in[3]);
    if (op == spv::OpDecorate && in[2] == spv::DecorationBinding) bindings[in[1]] = in[3];
    if (op == spv::OpTypeImage) images[in[1]] = image_descriptor(in);
    if (op == spv::OpTypePointer && images.contains(in[3])) images[in[1]] = images[in[3]];
    if (op == spv::OpVariable && bindings.contains(in[2]))
      interface.descriptors[bindings[in[2]]] =
          images.contains(in[1]) ? images[in[1]] : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  }
  return interface;
}

// Mesa's compilers take whatever their device supports, so no other feature needs enabling.
VkDevice open_device() {
  void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
  require(loader != nullptr, "there is no Vulkan loader");
  find_function = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo start = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                      .pApplicationInfo = &application};
  require(VK(CreateInstance)(&start, nullptr, &instance) == VK_SUCCESS, "Vulkan does not start");
  uint32_t count = 1;
  VkPhysicalDevice physical = nullptr;
  require(VK(EnumeratePhysicalDevices)(instance, &count, &physical) >= VK_SUCCESS && count == 1, "there is no device");

  const char* extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pipelineExecutableInfo = VK_TRUE};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &feature,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = 1,
                                   .ppEnabledExtensionNames = &extension};
  VkDevice device = nullptr;
  require(VK(CreateDevice)(physical, &info, nullptr, &device) == VK_SUCCESS, "the device gives no statistics");
  return device;
}

VkPipelineLayout lay_out(VkDevice device, const Interface& interface) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(interface.descriptors.size());
  for (const auto& [binding, type] : interface.descriptors)
    bindings.push_back({binding, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  const VkDescriptorSetLayoutCreateInfo set_info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                    .bindingCount = static_cast<uint32_t>(bindings.size()),
                                                    .pBindings = bindings.data()};
  VkDescriptorSetLayout set{};
  require(VK(CreateDescriptorSetLayout)(device, &set_info, nullptr, &set) == VK_SUCCESS, "no descriptor set layout");
  const VkPipelineLayoutCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set};
  VkPipelineLayout layout{};
  require(VK(CreatePipelineLayout)(device, &info, nullptr, &layout) == VK_SUCCESS, "no pipeline layout");
  return layout;
}

// As src/backends/vulkan/pipeline.cpp does. Null if the driver refuses the kernel.
VkPipeline compile(VkDevice device, const std::vector<uint32_t>& words, uint32_t subgroup_size) {
  const Interface interface = reflect(words);
  const VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * words.size(), .pCode = words.data()};
  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .pName = interface.entry_point.c_str()},
                                      .layout = lay_out(device, interface)};
  require(VK(CreateShaderModule)(device, &code, nullptr, &info.stage.module) == VK_SUCCESS, "no shader module");
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroup_size};
  if (interface.uses_subgroups) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    info.stage.pNext = &size;
  }
  VkPipeline pipeline{};
  VK(CreateComputePipelines)(device, VkPipelineCache{}, 1, &info, nullptr, &pipeline);
  return pipeline;
}

void print_statistics(VkDevice device, VkPipeline pipeline, const char* path) {
  const VkPipelineExecutableInfoKHR executable = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                                  .pipeline = pipeline};
  uint32_t count = 0;
  VK(GetPipelineExecutableStatisticsKHR)(device, &executable, &count, nullptr);
  std::vector<VkPipelineExecutableStatisticKHR> statistics(count,
                                                           {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  VK(GetPipelineExecutableStatisticsKHR)(device, &executable, &count, statistics.data());
  for (const VkPipelineExecutableStatisticKHR& statistic : statistics) {
    if (statistic.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR)
      std::printf("%s\t%s\t%" PRIu64 "\n", path, statistic.name, statistic.value.u64);
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc > 1, "usage: pipeline_statistics SUBGROUP_SIZE KERNEL.spv...");
  VkDevice device = open_device();
  for (const char* path : std::span(argv + 2, argv + argc)) {
    VkPipeline pipeline = compile(device, read_words(path), std::stoi(argv[1]));
    std::printf("%s\tRefused\t%d\n", path, pipeline == VkPipeline{} ? 1 : 0);
    if (pipeline == VkPipeline{}) continue;
    print_statistics(device, pipeline, path);
    std::fflush(stdout);  // Mali's compiler prints to the standard error, between these lines.
    VK(DestroyPipeline)(device, pipeline, nullptr);
  }
}

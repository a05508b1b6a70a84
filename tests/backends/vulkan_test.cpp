#include <gtest/gtest.h>

#include "backends/vulkan/capabilities.h"
#include "backends/vulkan/recording.h"
#include "runtime/devices.h"

namespace litefuse::vulkan {
namespace {

TEST(Vulkan, TestsRunUnderTheValidationLayer) {
  const BackendSurvey& survey = survey_backend("vulkan");
  if (survey.devices.empty()) GTEST_SKIP() << survey.problem;
  if (!vk().validating) GTEST_SKIP() << "the validation layer is not installed, so no test is checked by it";
  EXPECT_EQ(survey.devices[0].open()->target().language, Language::kSpirv);
}

TEST(Vulkan, IndependentLaunchesShareALevel) {
  const std::vector<Launch> launches = {{}, {.after = {0}}, {.after = {1}}, {.after = {0}}, {}, {.after = {3, 2}}};
  const std::vector<std::vector<size_t>> levels = {{0, 4}, {1, 3}, {2}, {5}};
  EXPECT_EQ(launch_levels(launches), levels);
}

Capabilities with_subgroups(uint32_t vendor, uint32_t least, uint32_t most) {
  Capabilities c;
  c.general.vendorID = vendor;
  c.general.limits.maxComputeWorkGroupInvocations = c.general.limits.maxComputeWorkGroupSize[0] = 1024;
  c.subgroups.supportedStages = c.subgroup_sizes.requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  c.subgroups.supportedOperations = VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  c.subgroup_control.subgroupSizeControl = c.subgroup_control.computeFullSubgroups = VK_TRUE;
  c.subgroup_sizes.minSubgroupSize = least;
  c.subgroup_sizes.maxSubgroupSize = most;
  c.subgroup_sizes.maxComputeWorkgroupSubgroups = 8;
  return c;
}

TEST(Vulkan, OffersShufflesOnlyWithACertainSubgroupSize) {
  Capabilities adreno = with_subgroups(0x5143, 64, 128);
  EXPECT_EQ(describe(adreno).vendor, Vendor::kAdreno);
  EXPECT_EQ(describe(adreno).subgroup_size, 64);
  EXPECT_EQ(describe(adreno).max_workgroup_threads, 512);
  adreno.subgroup_sizes.requiredSubgroupSizeStages = 0;
  EXPECT_EQ(describe(adreno).subgroup_size, 0);
  EXPECT_EQ(describe(Capabilities()).subgroup_size, 0);
}

#ifdef VK_KHR_cooperative_matrix
TEST(Vulkan, DeclaresNewerExtensionsAsTheHeadersDo) {
  EXPECT_STREQ(kMatrixExtension, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  EXPECT_EQ(kComponentFloat16, VK_COMPONENT_TYPE_FLOAT16_KHR);
  EXPECT_EQ(kComponentFloat32, VK_COMPONENT_TYPE_FLOAT32_KHR);
  EXPECT_EQ(kScopeSubgroup, VK_SCOPE_SUBGROUP_KHR);
  EXPECT_EQ(MatrixFeatures().sType, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
  EXPECT_EQ(MatrixProperties().type, VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR);
  EXPECT_EQ(sizeof(MatrixFeatures), sizeof(VkPhysicalDeviceCooperativeMatrixFeaturesKHR));
  EXPECT_EQ(sizeof(MatrixProperties), sizeof(VkCooperativeMatrixPropertiesKHR));
  EXPECT_EQ(offsetof(MatrixProperties, left), offsetof(VkCooperativeMatrixPropertiesKHR, AType));
  EXPECT_EQ(offsetof(MatrixProperties, scope), offsetof(VkCooperativeMatrixPropertiesKHR, scope));
}
#else
TEST(Vulkan, DeclaresNewerExtensionsAsTheHeadersDo) { GTEST_SKIP() << "the installed Vulkan headers predate them"; }
#endif

}  // namespace
}  // namespace litefuse::vulkan

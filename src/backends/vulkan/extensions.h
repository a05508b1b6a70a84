#pragma once

#include <cstdint>

// The declarations of VK_KHR_cooperative_matrix, which is newer than Debian 12's headers.
namespace litefuse::vulkan {

constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";
constexpr uint32_t kComponentFloat16 = 0;
constexpr uint32_t kComponentFloat32 = 1;
constexpr uint32_t kScopeSubgroup = 3;

struct MatrixFeatures {
  uint32_t sType = 1000506000;  // NOLINT(readability-identifier-naming): as in Vulkan's own structures.
  void* pNext = nullptr;        // NOLINT(readability-identifier-naming)
  uint32_t matrices = 0;
  uint32_t robust_access = 0;
};

struct MatrixProperties {
  uint32_t type = 1000506001;
  void* next = nullptr;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  uint32_t left = 0;
  uint32_t right = 0;
  uint32_t accumulator = 0;
  uint32_t result = 0;
  uint32_t saturating = 0;
  uint32_t scope = 0;
};

}  // namespace litefuse::vulkan

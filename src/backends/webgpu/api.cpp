#include "backends/webgpu/api.h"

#include <wgpu.h>

#include <array>
#include <vector>

#include "base/files.h"
#include "base/library.h"

namespace litefuse::webgpu {
namespace {

// The library's name in the wgpu package, and as its makers release it.
#if defined(_WIN32)
constexpr std::array kLibraryNames = {"wgpu_native-release.dll", "wgpu_native.dll"};
#elif defined(__APPLE__)
constexpr std::array kLibraryNames = {"libwgpu_native-release.dylib", "libwgpu_native.dylib"};
#else
constexpr std::array kLibraryNames = {"libwgpu_native-release.so", "libwgpu_native.so"};
#endif

Library open_library() {
  if (const auto path = environment("LITEFUSE_WEBGPU_LIBRARY")) return Library({*path});
  std::vector<std::string> candidates;
  for (const std::string& packages : package_folders())
    candidates.push_back(fmt::format("{}/wgpu/resources/{}", packages, kLibraryNames[0]));
  candidates.insert(candidates.end(), kLibraryNames.begin(), kLibraryNames.end());
  try {
    return Library(candidates);
  } catch (const RunError&) {
    fail("{} was not found; install litefuse[webgpu], or name a library in LITEFUSE_WEBGPU_LIBRARY", kLibraryNames[1]);
  }
}

Api load() {
  const Library library = open_library();
  Api api;
#define LITEFUSE_BIND(name) library.bind(api.name, "wgpu" #name);
#define LITEFUSE_BIND_RELEASE(type) LITEFUSE_BIND(type##Release)
  LITEFUSE_WEBGPU_FUNCTIONS(LITEFUSE_BIND)
  LITEFUSE_WEBGPU_OBJECTS(LITEFUSE_BIND_RELEASE)
  decltype(&wgpuGetVersion) version = nullptr;
  library.bind_if_present(version, "wgpuGetVersion");
  api.is_wgpu_native = version != nullptr;

  // Without OpenGL, whose drivers are slow to start and lack much of what compute needs.
  WGPUInstanceExtras extras{.chain = {nullptr, static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                            .backends = WGPUInstanceBackend_Primary,
                            .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{.nextInChain = api.is_wgpu_native ? &extras.chain : nullptr};
  api.instance = api.CreateInstance(&descriptor);
  if (api.instance == nullptr) fail("the WebGPU library does not start");
  return api;
}

}  // namespace

const Api& wgpu() {
  static const Api api = load();
  return api;
}

std::unique_lock<std::recursive_mutex> lock_library() {
  static auto& mutex = *new std::recursive_mutex;  // Never destroyed, since static objects may still use a device.
  return wgpu().is_wgpu_native ? std::unique_lock<std::recursive_mutex>() : std::unique_lock(mutex);
}

}  // namespace litefuse::webgpu

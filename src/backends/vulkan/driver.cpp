#include "backends/vulkan/driver.h"

#include <array>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/library.h"
#include "base/os.h"

namespace litefuse::vulkan {
namespace {

constexpr auto kCauses = std::to_array<std::pair<VkResult, const char*>>({
    {VK_ERROR_OUT_OF_HOST_MEMORY, "out of host memory"},
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, "out of device memory"},
    {VK_ERROR_INITIALIZATION_FAILED, "the driver failed"},
    {VK_ERROR_DEVICE_LOST, "the device was lost"},
    {VK_ERROR_MEMORY_MAP_FAILED, "the memory cannot be mapped"},
    {VK_ERROR_EXTENSION_NOT_PRESENT, "an extension is missing"},
    {VK_ERROR_FEATURE_NOT_PRESENT, "a feature is missing"},
    {VK_ERROR_INCOMPATIBLE_DRIVER, "no driver is installed"},
    {VK_ERROR_TOO_MANY_OBJECTS, "there are too many objects"},
});

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";
constexpr const char* kMessagesExtension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
constexpr const char* kPortabilityExtension = "VK_KHR_portability_enumeration";
constexpr VkInstanceCreateFlags kListPortabilityDrivers = 1;

std::atomic<void (*)(const char*)> validation_listener = nullptr;

template <typename Function>
void bind(Function& function, PFN_vkGetInstanceProcAddr find, VkInstance instance, const char* symbol) {
  function = reinterpret_cast<Function>(find(instance, symbol));
  if (function == nullptr) fail("the Vulkan loader is too old: it lacks {}", symbol);
}

bool has_validation_layer(PFN_vkGetInstanceProcAddr find) {
  PFN_vkEnumerateInstanceLayerProperties layers = nullptr;
  bind(layers, find, nullptr, "vkEnumerateInstanceLayerProperties");
  return std::ranges::any_of(list<VkLayerProperties>(layers), [](const VkLayerProperties& layer) {
    return std::string_view(layer.layerName) == kValidationLayer;
  });
}

// The loader hides drivers that are layered on another API, such as MoltenVK, unless this extension is enabled.
bool can_list_portability_drivers(PFN_vkGetInstanceProcAddr find) {
  PFN_vkEnumerateInstanceExtensionProperties extensions = nullptr;
  bind(extensions, find, nullptr, "vkEnumerateInstanceExtensionProperties");
  return std::ranges::any_of(list<VkExtensionProperties>(extensions, nullptr),
                             [](const VkExtensionProperties& extension) {
                               return std::string_view(extension.extensionName) == kPortabilityExtension;
                             });
}

void forward_messages(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
  PFN_vkCreateDebugUtilsMessengerEXT create = nullptr;
  bind(create, find, instance, "vkCreateDebugUtilsMessengerEXT");
  const VkDebugUtilsMessengerCreateInfoEXT info = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = [](VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                            const VkDebugUtilsMessengerCallbackDataEXT* data, void*) -> VkBool32 {
        validation_listener.load()(data->pMessage);
        return VK_FALSE;
      }};
  VkDebugUtilsMessengerEXT messenger{};
  check(create(instance, &info, nullptr, &messenger), "listen to the validation layer");
}

VkInstance create_instance(PFN_vkGetInstanceProcAddr find, bool validating) {
  PFN_vkCreateInstance create = nullptr;
  bind(create, find, nullptr, "vkCreateInstance");
  // The latest version that is used. A device may have only 1.1.
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "litefuse", .apiVersion = VK_API_VERSION_1_2};
  const bool portability = can_list_portability_drivers(find);
  std::vector<const char*> extensions;
  if (portability) extensions.push_back(kPortabilityExtension);
  if (validating) extensions.push_back(kMessagesExtension);
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .flags = portability ? kListPortabilityDrivers : 0,
                                     .pApplicationInfo = &application,
                                     .enabledLayerCount = validating ? 1U : 0U,
                                     .ppEnabledLayerNames = &kValidationLayer,
                                     .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                     .ppEnabledExtensionNames = extensions.data()};
  VkInstance instance = nullptr;
  check(create(&info, nullptr, &instance), "start");
  if (validating) forward_messages(find, instance);
  return instance;
}

std::vector<std::string> loader_names() {
  if (os::kIsWindows) return {"vulkan-1.dll"};
  if (!os::kIsApple) return {"libvulkan.so.1", "libvulkan.so"};
  // MoltenVK also works without the loader. macOS searches neither of the folders that the SDK and Homebrew install to.
  std::vector<std::string> names;
  for (const char* name : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    for (const char* folder : {"", "/usr/local/lib/", "/opt/homebrew/lib/"})
      names.push_back(std::string(folder) + name);
  }
  return names;
}

Driver load_driver() {
  PFN_vkGetInstanceProcAddr find = nullptr;
  Library(loader_names()).bind(find, "vkGetInstanceProcAddr");
  Driver driver;
  driver.validating = validation_listener.load() != nullptr && has_validation_layer(find);
  driver.instance = create_instance(find, driver.validating);
#define LITEFUSE_BIND(name) bind(driver.name, find, driver.instance, "vk" #name);
  LITEFUSE_VULKAN_FUNCTIONS(LITEFUSE_BIND)
  driver.list_matrices = reinterpret_cast<decltype(driver.list_matrices)>(
      find(driver.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return driver;
}

}  // namespace

const Driver& vk() {
  static const Driver driver = load_driver();
  return driver;
}

void report_validation_messages_to(void (*listener)(const char*)) { validation_listener = listener; }

void raise(VkResult result, const std::string& action) {
  for (const auto& [code, cause] : kCauses) {
    if (code == result) fail("Vulkan could not {}: {} (error {})", action, cause, static_cast<int>(result));
  }
  fail("Vulkan could not {}: error {}", action, static_cast<int>(result));
}

}  // namespace litefuse::vulkan

// MTLDevice, and the memory and the pipelines that it makes.
#include <algorithm>

#include "fake_metal/resources.h"

namespace litefuse::fake_metal {
namespace {

constexpr UInteger kLongestBuffer = UInteger{1} << 32U;
constexpr UInteger kTextureBufferAlignment = 256;

struct Descriptor final : Instance {
  TextureFormat format;
};

struct CompileOptions final : Instance {
  bool fast_math = true;
  UInteger language_version = 0;
};

struct ShaderLibrary final : Instance {
  std::shared_ptr<const Shader> shader;
};

struct Function final : Instance {
  std::shared_ptr<const Shader> shader;
};

std::shared_ptr<emulator::Memory> poisoned(UInteger bytes) {
  return std::make_shared<emulator::Memory>(emulator::Memory{std::vector<std::byte>(bytes, emulator::kPoison)});
}

Id new_buffer(UInteger length, UInteger options) {
  require(length > 0, "a buffer is empty");
  require(options == 0 || options == 0x20, "a buffer must be shared or private, with tracked hazards");
  if (length > kLongestBuffer) return nullptr;
  auto buffer = std::make_shared<GpuBuffer>();
  buffer->memory = poisoned(length);
  buffer->storage = static_cast<StorageMode>(options >> 4U);
  return owned(buffer);
}

std::array<UInteger, 4> largest_extents(TextureType type) {
  switch (type) {
    case TextureType::kFlat: return {16384, 16384, 1, 1};
    case TextureType::kArray: return {16384, 16384, 1, 2048};
    case TextureType::kVolume: return {2048, 2048, 2048, 1};
    case TextureType::kBuffer: return {UInteger{1} << 26U, 1, 1, 1};
  }
  return {};
}

Id new_texture(const TextureFormat& format, std::shared_ptr<emulator::Memory> memory) {
  require(format.pixel == PixelFormat::kRgbaHalf || format.pixel == PixelFormat::kRgbaFloat, "unknown pixel format");
  const std::array extents = {format.width, format.height, format.depth, format.layers};
  for (size_t i = 0; i < extents.size(); ++i) {
    require(extents[i] >= 1 && extents[i] <= largest_extents(format.type)[i], "a texture's extent {} is {}", i,
            extents[i]);
  }
  auto texture = std::make_shared<Texture>();
  texture->format = format;
  texture->memory = memory ? std::move(memory) : poisoned(format.bytes());
  return owned(texture);
}

Id new_library(const std::string& source, const CompileOptions& options, Id* error) {
  require(!options.fast_math, "fast math is on");
  require(options.language_version >= 0x20003, "SIMD-group matrices and 64-bit buffers need language version 2.3");
  auto library = std::make_shared<ShaderLibrary>();
  try {
    library->shader = std::make_shared<Shader>(compile_shader(source));
  } catch (const RunError& failure) {
    *error = make_error(failure.what());
    return nullptr;
  }
  *error = make_error("warning: a compiler may also warn");
  return owned(library);
}

void define_queries(Definitions& define) {
  define.method("name", [](GpuDevice& device) { return make_string(device.gpu.name); });
  define.method("isLowPower", [](GpuDevice& device) { return device.gpu.low_power; });
  define.method("hasUnifiedMemory", [](GpuDevice& device) { return device.gpu.unified_memory; });
  define.method("supportsFamily:",
                [](GpuDevice& device, int64_t family) { return std::ranges::count(device.gpu.families, family) > 0; });
  define.method("maxBufferLength", [](GpuDevice&) { return kLongestBuffer; });
  define.method("maxThreadgroupMemoryLength", [](GpuDevice&) { return kThreadgroupBytes; });
  define.method("minimumTextureBufferAlignmentForPixelFormat:",
                [](GpuDevice&, PixelFormat) { return kTextureBufferAlignment; });
}

void define_memory(Definitions& define) {
  define.method("newBufferWithLength:options:",
                [](GpuDevice&, UInteger length, UInteger options) { return new_buffer(length, options); });
  define.method("contents", [](GpuBuffer& buffer) -> void* {
    require(buffer.storage == StorageMode::kShared, "a private buffer has no contents");
    return buffer.memory->bytes.data();
  });

  define.add_class<Descriptor>("MTLTextureDescriptor");
  define.method("setTextureType:", [](Descriptor& d, TextureType type) { d.format.type = type; });
  define.method("setPixelFormat:", [](Descriptor& d, PixelFormat pixel) { d.format.pixel = pixel; });
  define.method("setWidth:", [](Descriptor& d, UInteger width) { d.format.width = width; });
  define.method("setHeight:", [](Descriptor& d, UInteger height) { d.format.height = height; });
  define.method("setDepth:", [](Descriptor& d, UInteger depth) { d.format.depth = depth; });
  define.method("setArrayLength:", [](Descriptor& d, UInteger layers) { d.format.layers = layers; });
  define.method("setStorageMode:", [](Descriptor& d, StorageMode storage) { d.format.storage = storage; });
  define.method("setUsage:", [](Descriptor& d, UInteger usage) { d.format.usage = usage; });
  define.method("newTextureWithDescriptor:",
                [](GpuDevice&, Id descriptor) { return new_texture(as<Descriptor>(descriptor)->format, nullptr); });
  define.method("newTextureWithDescriptor:offset:bytesPerRow:",
                [](GpuBuffer& buffer, Id descriptor, UInteger offset, UInteger row_bytes) {
                  const TextureFormat format = as<Descriptor>(descriptor)->format;
                  require(format.type == TextureType::kBuffer && format.storage == buffer.storage,
                          "a texture does not suit its buffer");
                  require(offset == 0 && row_bytes % kTextureBufferAlignment == 0 && row_bytes >= format.row_bytes() &&
                              row_bytes <= buffer.memory->bytes.size(),
                          "a texture's row does not fit its buffer");
                  return new_texture(format, buffer.memory);
                });
}

void define_pipelines(Definitions& define) {
  define.add_class<CompileOptions>("MTLCompileOptions");
  define.method("setFastMathEnabled:", [](CompileOptions& options, bool on) { options.fast_math = on; });
  define.method("setLanguageVersion:",
                [](CompileOptions& options, UInteger version) { options.language_version = version; });
  define.method("newLibraryWithSource:options:error:", [](GpuDevice&, Id source, Id options, Id* error) {
    return new_library(string_of(source), *as<CompileOptions>(options), error);
  });
  define.method("newFunctionWithName:", [](ShaderLibrary& library, Id name) -> Id {
    if (string_of(name) != library.shader->name) return nullptr;
    auto function = std::make_shared<Function>();
    function->shader = library.shader;
    return owned(function);
  });
  define.method("newComputePipelineStateWithFunction:error:", [](GpuDevice& device, Id function, Id* /*error*/) {
    auto state = std::make_shared<PipelineState>();
    state->shader = as<Function>(function)->shader;
    state->max_threads = std::min(state->shader->max_threads, device.gpu.max_pipeline_threads);
    state->execution_width = device.gpu.execution_width;
    return owned(state);
  });
  define.method("maxTotalThreadsPerThreadgroup", [](PipelineState& state) { return state.max_threads; });
  define.method("threadExecutionWidth", [](PipelineState& state) { return state.execution_width; });
}

}  // namespace

void define_device(Definitions& define) {
  define_queries(define);
  define_memory(define);
  define_pipelines(define);
}

Id copy_devices(const std::vector<Gpu>& gpus) {
  std::vector<std::shared_ptr<Instance>> devices;
  for (const Gpu& gpu : gpus) {
    auto device = std::make_shared<GpuDevice>();
    device->gpu = gpu;
    devices.push_back(device);
  }
  return make_array(std::move(devices));
}

}  // namespace litefuse::fake_metal

#pragma once

#include <array>

#include "emulator/machine.h"
#include "fake_metal/objects.h"
#include "fake_metal/shader.h"

namespace litefuse::fake_metal {

constexpr UInteger kThreadgroupBytes = 32768;

enum class StorageMode : UInteger { kShared = 0, kManaged = 1, kPrivate = 2 };
enum class TextureType : UInteger { kFlat = 2, kArray = 3, kVolume = 7, kBuffer = 9 };
enum class PixelFormat : UInteger { kRgba8 = 70, kRgbaHalf = 115, kRgbaFloat = 125 };

struct GpuDevice final : Instance {
  Gpu gpu;
};

struct GpuBuffer final : Instance {
  std::shared_ptr<emulator::Memory> memory;
  StorageMode storage = StorageMode::kShared;
};

// With Metal's defaults.
struct TextureFormat {
  TextureType type = TextureType::kFlat;
  PixelFormat pixel = PixelFormat::kRgba8;
  UInteger width = 1;
  UInteger height = 1;
  UInteger depth = 1;
  UInteger layers = 1;
  StorageMode storage = StorageMode::kManaged;
  UInteger usage = 1;

  UInteger row_bytes() const { return width * (pixel == PixelFormat::kRgbaHalf ? 8 : 16); }
  UInteger bytes() const { return row_bytes() * height * depth * layers; }
};

struct Texture final : Instance {
  TextureFormat format;
  std::shared_ptr<emulator::Memory> memory;
};

struct PipelineState final : Instance {
  std::shared_ptr<const Shader> shader;
  UInteger max_threads = 0;
  UInteger execution_width = 0;
};

}  // namespace litefuse::fake_metal

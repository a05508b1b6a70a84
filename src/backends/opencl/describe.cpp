#include "backends/opencl/describe.h"

#include <algorithm>
#include <array>

#include "target/vendors.h"

namespace litefuse::opencl {
namespace {

// Some compilers add a few bytes of their own to a kernel's local memory.
constexpr int64_t kDriverLocalBytes = 256;
// OpenCL reports the local memory of one workgroup only. NVIDIA's compute units have held at least this since Maxwell.
constexpr int64_t kNvidiaSharedBytesPerUnit = int64_t{96} << 10;

// Faults of some drivers, by the text of their platform's version.
struct Quirk {
  std::string_view version;
  bool image_buffers_crash = false;
  bool image_reads_do_not_compile = false;
  bool miscompiles_conditional_barriers = false;
};

constexpr auto kQuirks = std::to_array<Quirk>({
    {.version = "PoCL", .image_buffers_crash = true, .miscompiles_conditional_barriers = true},
    {.version = "PoCL 7.", .image_reads_do_not_compile = true},
});

bool mentions(const std::string& text, std::string_view word) { return text.find(word) != std::string::npos; }

std::vector<ImageSupport> list_images(cl_device_id device, bool writes_3d) {
  if (device_value<uint32_t>(device, CL_DEVICE_IMAGE_SUPPORT) == 0) return {};
  const auto limit = [&](uint32_t which) {
    return static_cast<int64_t>(std::min<size_t>(device_value<size_t>(device, which), INT32_MAX));
  };
  const int64_t width = limit(CL_DEVICE_IMAGE2D_MAX_WIDTH);
  const int64_t height = limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT);
  // The sampler gives zeros beyond an image's edge, but a layer is clamped and an image buffer has no sampler.
  std::vector<ImageSupport> images = {
      {Storage::kImageBuffer, {limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1}, {}},
      {Storage::kTexture2d, {width, height, 1}, {true, true}},
      {Storage::kTexture3d,
       {limit(CL_DEVICE_IMAGE3D_MAX_WIDTH), limit(CL_DEVICE_IMAGE3D_MAX_HEIGHT), limit(CL_DEVICE_IMAGE3D_MAX_DEPTH)},
       {true, true, true}},
      {Storage::kTextureArray, {width, height, limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)}, {true, true, false}},
      {Storage::kSingleTexture2d, {width, height, 1}, {true, true}},
  };
  std::erase_if(images,
                [&](const ImageSupport& support) { return support.storage == Storage::kTexture3d && !writes_3d; });
  return images;
}

}  // namespace

Target describe(cl_platform_id platform, cl_device_id device) {
  Target target;
  target.name = device_text(device, CL_DEVICE_NAME);
  target.language = Language::kOpenCl;
  target.is_cpu = (device_value<uint64_t>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  if (!target.is_cpu) target.vendor = recognize_vendor(target.name + ' ' + device_text(device, CL_DEVICE_VENDOR));
  target.compute_units = static_cast<int>(device_value<uint32_t>(device, CL_DEVICE_MAX_COMPUTE_UNITS));
  const size_t along_first_axis = device_value<std::array<size_t, 8>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0];
  target.max_workgroup_threads =
      static_cast<int>(std::min(device_value<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), along_first_axis));
  target.shared_bytes_per_unit = device_value<int64_t>(device, CL_DEVICE_LOCAL_MEM_SIZE);
  target.max_shared_bytes = target.shared_bytes_per_unit - kDriverLocalBytes;
  if (target.vendor == Vendor::kNvidia) target.shared_bytes_per_unit = kNvidiaSharedBytesPerUnit;
  target.max_allocation_bytes = device_value<int64_t>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  // Arguments are rounded up, and a kernel's own literals need room too.
  target.constant_space_bytes =
      std::min<int64_t>(device_value<int64_t>(device, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE), 1 << 16) * 3 / 4;

  const std::string extensions = device_text(device, CL_DEVICE_EXTENSIONS);
  target.half_arithmetic = mentions(extensions, "cl_khr_fp16");
  target.images = list_images(device, mentions(extensions, "cl_khr_3d_image_writes"));
  target.max_images = static_cast<int>(device_value<uint32_t>(device, CL_DEVICE_MAX_READ_IMAGE_ARGS));
  target.max_written_images = static_cast<int>(device_value<uint32_t>(device, CL_DEVICE_MAX_WRITE_IMAGE_ARGS));
  if (target.max_written_images == 0) target.images.clear();
  constexpr size_t kBytesPerBuffer = 16;  // A pointer and an offset.
  target.max_buffers = static_cast<int>(
      std::min<size_t>(device_value<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) / kBytesPerBuffer, 64));
  target.int64 =
      !mentions(device_text(device, CL_DEVICE_PROFILE), "EMBEDDED") || mentions(extensions, "cles_khr_int64");
  if (!target.int64) target.max_allocation_bytes = std::min<int64_t>(target.max_allocation_bytes, UINT32_MAX / 16 * 16);
  limit_submissions(target, device_value<uint32_t>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0);
  const std::string version = query_text(driver().clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  for (const Quirk& quirk : kQuirks) {
    if (!mentions(version, quirk.version)) continue;
    if (quirk.miscompiles_conditional_barriers) target.conditional_barriers = false;
    std::erase_if(target.images, [&](const ImageSupport& support) {
      return quirk.image_reads_do_not_compile ||
             (quirk.image_buffers_crash && support.storage == Storage::kImageBuffer);
    });
  }
  return target;
}

}  // namespace litefuse::opencl

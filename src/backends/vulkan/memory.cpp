#include "backends/vulkan/memory.h"

#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "device/upload.h"

namespace litefuse::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkBufferUsageFlags kCopied = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

// Drivers list the plainest and fastest memory of each kind first.
Owned<VkDeviceMemory> allocate_memory(const Context& context, const VkMemoryRequirements& needs,
                                      VkMemoryPropertyFlags required, VkMemoryPropertyFlags preferred) {
  const std::string action = fmt::format("allocate {} bytes", needs.size);
  for (const VkMemoryPropertyFlags flags : {required | preferred, required}) {
    for (uint32_t i = 0; i < context.memory.memoryTypeCount; ++i) {
      const VkMemoryType& type = context.memory.memoryTypes[i];
      if ((needs.memoryTypeBits >> i & 1U) == 0 || (type.propertyFlags & flags) != flags ||
          context.memory.memoryHeaps[type.heapIndex].size < needs.size) {
        continue;
      }
      const VkMemoryAllocateInfo info = {
          .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = i};
      return {action.c_str(), context.device, info, vk().AllocateMemory, vk().FreeMemory};
    }
  }
  raise(VK_ERROR_OUT_OF_DEVICE_MEMORY, action);
}

struct Block {
  Block(const Context& context, int64_t bytes, VkBufferUsageFlags usage, VkMemoryPropertyFlags required,
        VkMemoryPropertyFlags preferred) {
    const auto size = static_cast<VkDeviceSize>(round_up(std::max<int64_t>(bytes, 1), 16));
    if (size > context.capabilities.allocations.maxMemoryAllocationSize) {
      fail("Vulkan could not allocate {} bytes: the device's limit is {}", bytes,
           context.capabilities.allocations.maxMemoryAllocationSize);
    }
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    buffer = {"make a buffer", context.device, info, vk().CreateBuffer, vk().DestroyBuffer};
    VkMemoryRequirements needs;
    vk().GetBufferMemoryRequirements(context.device, buffer.get(), &needs);
    memory = allocate_memory(context, needs, required, preferred);
    check(vk().BindBufferMemory(context.device, buffer.get(), memory.get(), 0), "place a buffer");
  }

  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
};

// Where the bytes of a tensor live on the device.
class StorageLocation {
 public:
  virtual ~StorageLocation() = default;

  virtual void copy_from(VkCommandBuffer commands, VkBuffer source, size_t bytes) const = 0;
  virtual void copy_to(VkCommandBuffer commands, VkBuffer destination, size_t bytes) const = 0;

  Views views;
};

VkFormat texel_format(const ImageFormat& format) {
  return format.element == ElementType::kF16 ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R32G32B32A32_SFLOAT;
}

class BufferStorage final : public StorageLocation {
 public:
  BufferStorage(const Context& context, int64_t bytes, VkBufferUsageFlags usage)
      : block_(context, bytes, kCopied | usage, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) {
    views.buffer = block_.buffer.get();
  }

  BufferStorage(const Context& context, const ImageFormat& format)
      : BufferStorage(context, format.bytes(),
                      VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT) {
    const VkBufferViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                         .buffer = views.buffer,
                                         .format = texel_format(format),
                                         .range = static_cast<VkDeviceSize>(format.bytes())};
    texels_ = {"make an image buffer", context.device, info, vk().CreateBufferView, vk().DestroyBufferView};
    views.texels = texels_.get();
  }

  void copy_from(VkCommandBuffer commands, VkBuffer source, size_t bytes) const override {
    const VkBufferCopy region = {.size = bytes};
    vk().CmdCopyBuffer(commands, source, views.buffer, 1, &region);
  }

  void copy_to(VkCommandBuffer commands, VkBuffer destination, size_t bytes) const override {
    const VkBufferCopy region = {.size = bytes};
    vk().CmdCopyBuffer(commands, views.buffer, destination, 1, &region);
  }

 private:
  Block block_;
  Owned<VkBufferView> texels_;
};

// The part of a buffer from an offset on, for copies.
class BufferRange final : public StorageLocation {
 public:
  BufferRange(VkBuffer buffer, size_t offset) : buffer_(buffer), offset_(offset) {}

  void copy_from(VkCommandBuffer commands, VkBuffer source, size_t bytes) const override {
    const VkBufferCopy region = {.dstOffset = offset_, .size = bytes};
    vk().CmdCopyBuffer(commands, source, buffer_, 1, &region);
  }

  void copy_to(VkCommandBuffer commands, VkBuffer destination, size_t bytes) const override {
    const VkBufferCopy region = {.srcOffset = offset_, .size = bytes};
    vk().CmdCopyBuffer(commands, buffer_, destination, 1, &region);
  }

 private:
  VkBuffer buffer_;
  size_t offset_;
};

class ImageStorage final : public StorageLocation {
 public:
  ImageStorage(CommandQueue& queue, const ImageFormat& format) : bytes_(format.bytes()) {
    const Context& context = queue.context();
    const bool is_volume = format.storage == Storage::kTexture3d;
    const bool is_layered = format.storage == Storage::kTextureArray;
    const auto extent = [&](size_t axis) { return static_cast<uint32_t>(format.extent.at(axis)); };
    const uint32_t layers = is_layered ? extent(2) : 1;
    whole_ = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, layers},
              .imageExtent = {extent(0), extent(1), is_volume ? extent(2) : 1}};
    const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .imageType = is_volume ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
                                    .format = texel_format(format),
                                    .extent = whole_.imageExtent,
                                    .mipLevels = 1,
                                    .arrayLayers = layers,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .tiling = VK_IMAGE_TILING_OPTIMAL,
                                    .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                                             VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    image_ = {"make an image", context.device, info, vk().CreateImage, vk().DestroyImage};
    VkMemoryRequirements needs;
    vk().GetImageMemoryRequirements(context.device, image_.get(), &needs);
    memory_ = allocate_memory(context, needs, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    check(vk().BindImageMemory(context.device, image_.get(), memory_.get(), 0), "place an image");

    const VkImageViewType flat = is_layered ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D;
    const VkImageViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                        .image = image_.get(),
                                        .viewType = is_volume ? VK_IMAGE_VIEW_TYPE_3D : flat,
                                        .format = info.format,
                                        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers}};
    view_ = {"make an image's view", context.device, view, vk().CreateImageView, vk().DestroyImageView};
    views.image = view_.get();
    enter_general_layout(queue, view.subresourceRange);
  }

  void copy_from(VkCommandBuffer commands, VkBuffer source, size_t bytes) const override {
    ensure(bytes == bytes_, "a write leaves out texels");
    vk().CmdCopyBufferToImage(commands, source, image_.get(), VK_IMAGE_LAYOUT_GENERAL, 1, &whole_);
  }

  void copy_to(VkCommandBuffer commands, VkBuffer destination, size_t bytes) const override {
    ensure(bytes == bytes_, "a read leaves out texels");
    vk().CmdCopyImageToBuffer(commands, image_.get(), VK_IMAGE_LAYOUT_GENERAL, destination, 1, &whole_);
  }

 private:
  void enter_general_layout(CommandQueue& queue, const VkImageSubresourceRange& range) const {
    const VkImageMemoryBarrier change = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                         .dstAccessMask = kKernelsAndCopies.reads | kKernelsAndCopies.writes,
                                         .oldLayout = VK_IMAGE_LAYOUT_UNDEFINED,
                                         .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                         .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                         .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                         .image = image_.get(),
                                         .subresourceRange = range};
    Commands(queue, [&](VkCommandBuffer commands) {
      vk().CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, kKernelsAndCopies.stages, 0, 0, nullptr, 0,
                              nullptr, 1, &change);
    }).run();
  }

  size_t bytes_;
  VkBufferImageCopy whole_{};
  Owned<VkDeviceMemory> memory_;
  Owned<VkImage> image_;
  Owned<VkImageView> view_;
};

// Mapped memory, with recorded copies between it and a DeviceStorage.
class Staging {
 public:
  Staging(CommandQueue& queue, const StorageLocation& storage, size_t bytes)
      : queue_(queue),
        storage_(storage),
        bytes_(bytes),
        block_(queue.context(), static_cast<int64_t>(bytes), kCopied, kMapped, VK_MEMORY_PROPERTY_HOST_CACHED_BIT) {
    check(vk().MapMemory(queue.context().device, block_.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped_), "map memory");
  }

  void write(std::span<const std::byte> bytes) {
    if ((upload_ && upload_->is_pending()) || (download_ && download_->is_pending())) queue_.wait();
    if (bytes.data() != mapped_) queue_.copier().copy(memory().data(), bytes, CopyFor::kDevice);
    downloaded_at_.reset();
    if (!upload_ || uploaded_bytes_ != bytes.size()) {
      uploaded_bytes_ = bytes.size();
      upload_.emplace(
          queue_, [&](VkCommandBuffer commands) { storage_.copy_from(commands, block_.buffer.get(), bytes.size()); });
    }
    upload_->push();
  }

  void prepare_read() {
    if (downloaded_at_ == queue_.runs()) return;
    if (!download_) {
      download_.emplace(queue_, [&](VkCommandBuffer commands) {
        storage_.copy_to(commands, block_.buffer.get(), bytes_);
        barrier(commands, kCopies, kHost);
      });
    }
    download_->push();
    downloaded_at_ = queue_.runs();
  }

  void read(std::span<std::byte> bytes) {
    prepare_read();
    queue_.wait();
    if (bytes.data() != mapped_) queue_.copier().copy(bytes.data(), memory().first(bytes.size()), CopyFor::kHost);
  }

  void begin_read() {
    end_read();
    if (downloaded_.get() == VkFence{}) {
      const VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
      downloaded_ = {"make a fence", queue_.context().device, info, vk().CreateFence, vk().DestroyFence};
    }
    prepare_read();
    queue_.flush(downloaded_.get());
    is_reading_ = true;
  }

  void finish_read(std::span<std::byte> bytes) {
    if (!is_reading_) return read(bytes);
    end_read();
    queue_.copier().copy(bytes.data(), memory().first(bytes.size()), CopyFor::kHost);
  }

  std::span<std::byte> memory() const { return {static_cast<std::byte*>(mapped_), bytes_}; }

 private:
  void end_read() {
    if (std::exchange(is_reading_, false) && download_) queue_.wait_for(downloaded_.get(), download_->handle());
  }

  CommandQueue& queue_;
  const StorageLocation& storage_;
  size_t bytes_;
  Block block_;
  void* mapped_ = nullptr;
  size_t uploaded_bytes_ = 0;
  std::optional<uint64_t> downloaded_at_;  // CommandQueue::runs() when the contents were last asked for.
  Owned<VkFence> downloaded_;              // Signals the end of the copy of `begin_read`.
  bool is_reading_ = false;
  std::optional<Commands> upload_;
  std::optional<Commands> download_;
};

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(CommandQueue& queue, std::unique_ptr<StorageLocation> storage, int64_t bytes, BufferUse use)
      : queue_(queue), storage_(std::move(storage)), bytes_(bytes) {
    if (use == BufferUse::kTransfer && bytes > 0) staging_.emplace(queue, *storage_, bytes_);
  }

  const Views& views() const { return storage_->views; }

  void write(std::span<const std::byte> bytes) override {
    ensure(bytes.size() <= bytes_, "a write exceeds its buffer");
    if (bytes.empty()) return;
    if (staging_) return staging_->write(bytes);
    Staging brief(queue_, *storage_, bytes.size());
    brief.write(bytes);
    queue_.wait();
  }

  void upload(const Bytes& contents) override {
    ensure(contents.size() <= bytes_ && !staging_, "weights do not fit their buffer");
    upload_in_pieces(contents, [&](size_t offset, std::span<const std::byte> bytes) {
      const BufferRange range(views().buffer, offset);
      Staging brief(queue_, range, bytes.size());
      brief.write(bytes);
      queue_.wait();
    });
  }

  void read(std::span<std::byte> bytes) override {
    ensure(bytes.size() <= bytes_, "a read exceeds its buffer");
    if (bytes.empty()) return;
    if (staging_) return staging_->read(bytes);
    Staging(queue_, *storage_, bytes.size()).read(bytes);
  }

  void prepare_read() override {
    if (staging_) staging_->prepare_read();
  }

  void begin_read() override {
    if (staging_) staging_->begin_read();
  }

  void finish_read(std::span<std::byte> bytes) override {
    ensure(bytes.size() <= bytes_, "a read exceeds its buffer");
    if (staging_) return staging_->finish_read(bytes);
    read(bytes);
  }

  std::span<std::byte> pinned_memory() override { return staging_ ? staging_->memory() : std::span<std::byte>(); }

  void copy_from(Buffer& source, size_t bytes) override {
    ensure(bytes <= bytes_, "a copy exceeds its buffer");
    if (bytes == 0) return;
    queue_.note_run();
    Commands(queue_, [&](VkCommandBuffer commands) {
      storage_->copy_from(commands, views_of(source).buffer, bytes);
    }).run();
  }

 private:
  CommandQueue& queue_;
  std::unique_ptr<StorageLocation> storage_;
  size_t bytes_;
  std::optional<Staging> staging_;
};

}  // namespace

std::unique_ptr<Buffer> allocate_buffer(CommandQueue& queue, int64_t bytes, BufferUse use) {
  auto storage = std::make_unique<BufferStorage>(queue.context(), bytes, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
  return std::make_unique<DeviceBuffer>(queue, std::move(storage), bytes, use);
}

std::unique_ptr<Buffer> allocate_image(CommandQueue& queue, const ImageFormat& format) {
  std::unique_ptr<StorageLocation> storage;
  if (format.storage == Storage::kImageBuffer) {
    storage = std::make_unique<BufferStorage>(queue.context(), format);
  } else {
    storage = std::make_unique<ImageStorage>(queue, format);
  }
  return std::make_unique<DeviceBuffer>(queue, std::move(storage), format.bytes(), BufferUse::kResident);
}

const Views& views_of(const Buffer& buffer) { return static_cast<const DeviceBuffer&>(buffer).views(); }

}  // namespace litefuse::vulkan

#include "backends/metal/resources.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace litefuse::metal {
namespace {

constexpr int64_t kCopyUnit = 4;  // Of a blit between buffers.

Object new_buffer(const Queue& queue, int64_t bytes, Count storage) {
  Object buffer = queue.device().send(kNewBuffer, round_up(std::max<int64_t>(bytes, 1), 16), storage << kStorageShift);
  if (!buffer) fail("Metal cannot allocate {} bytes", bytes);
  return buffer;
}

std::byte* contents_of(const Object& buffer) { return static_cast<std::byte*>(buffer.send(kContents)); }

class SharedBuffer final : public Resource {
 public:
  SharedBuffer(Queue& queue, int64_t bytes)
      : queue_(queue), bytes_(bytes), buffer_(new_buffer(queue, bytes, kStorageShared)) {}

  const Object& bindable() const override { return buffer_; }
  void write(std::span<const std::byte> bytes) override {
    std::copy_n(bytes.data(), bytes.size(), idle_contents(bytes.size()));
  }
  void read(std::span<std::byte> bytes) override {
    std::copy_n(idle_contents(bytes.size()), bytes.size(), bytes.begin());
  }

 private:
  std::byte* idle_contents(size_t bytes) {
    ensure(std::cmp_less_equal(bytes, bytes_), "a transfer exceeds its buffer");
    const AutoreleasePool pool(queue_.runtime());
    queue_.wait();
    return contents_of(buffer_);
  }

  Queue& queue_;
  int64_t bytes_;
  Object buffer_;
};

// Memory that only the GPU sees.
class PrivateResource : public Resource {
 public:
  void write(std::span<const std::byte> bytes) final {
    if (bytes.empty()) return;
    const AutoreleasePool pool(queue_.runtime());
    const Object staging = new_buffer(queue_, std::ssize(bytes), kStorageShared);
    // The rest of the last unit must keep its value.
    if (bytes.size() % kCopyUnit != 0) download(staging, std::ssize(bytes));
    std::copy_n(bytes.data(), bytes.size(), contents_of(staging));
    transfer(Direction::kUpload, staging, std::ssize(bytes));
  }

  void read(std::span<std::byte> bytes) final {
    if (bytes.empty()) return;
    const AutoreleasePool pool(queue_.runtime());
    const Object staging = new_buffer(queue_, std::ssize(bytes), kStorageShared);
    download(staging, std::ssize(bytes));
    std::copy_n(contents_of(staging), bytes.size(), bytes.begin());
  }

 protected:
  enum class Direction : uint8_t { kUpload, kDownload };

  explicit PrivateResource(Queue& queue) : queue_(queue) {}
  virtual void encode_copy(const Encoder& blit, Direction direction, Id staging, int64_t bytes) const = 0;

 private:
  void transfer(Direction direction, const Object& staging, int64_t bytes) {
    const Object commands = queue_.new_commands();
    encode_copy(Encoder(commands.send(kBlitEncoder)), direction, staging.id(), bytes);
    queue_.commit(commands);
  }

  void download(const Object& staging, int64_t bytes) {
    transfer(Direction::kDownload, staging, bytes);
    queue_.wait();
  }

  Queue& queue_;
};

class PrivateBuffer final : public PrivateResource {
 public:
  PrivateBuffer(Queue& queue, int64_t bytes)
      : PrivateResource(queue), bytes_(bytes), buffer_(new_buffer(queue, bytes, kStoragePrivate)) {}

  const Object& bindable() const override { return buffer_; }

 private:
  void encode_copy(const Encoder& blit, Direction direction, Id staging, int64_t bytes) const override {
    ensure(bytes <= bytes_, "a transfer exceeds its buffer");
    const bool upload = direction == Direction::kUpload;
    blit->send(kCopyBuffer, upload ? staging : buffer_.id(), 0, upload ? buffer_.id() : staging, 0,
               round_up(bytes, kCopyUnit));
  }

  int64_t bytes_;
  Object buffer_;
};

Count pixel_format(const ImageFormat& format) {
  return format.element == ElementType::kF16 ? kRgba16Float : kRgba32Float;
}

Count texture_type(Storage storage) {
  switch (storage) {
    case Storage::kImageBuffer: return kTextureBuffer;
    case Storage::kTexture3d: return kTexture3d;
    case Storage::kTextureArray: return kTexture2dArray;
    default: return kTexture2d;
  }
}

Object describe_texture(const Runtime& runtime, const ImageFormat& format) {
  Object descriptor = make_object(runtime, "MTLTextureDescriptor");
  descriptor.send(kSetTextureType, texture_type(format.storage));
  descriptor.send(kSetPixelFormat, pixel_format(format));
  descriptor.send(kSetWidth, format.extent[0]);
  descriptor.send(kSetHeight, format.extent[1]);
  descriptor.send(format.storage == Storage::kTextureArray ? kSetArrayLength : kSetDepth, format.extent[2]);
  descriptor.send(kSetStorageMode, kStoragePrivate);
  descriptor.send(kSetUsage, kUsageReadAndWrite);
  return descriptor;
}

class Texture final : public PrivateResource {
 public:
  Texture(Queue& queue, const ImageFormat& format) : PrivateResource(queue), format_(format) {
    const Object descriptor = describe_texture(queue.runtime(), format);
    if (format.storage == Storage::kImageBuffer) {
      const auto alignment = static_cast<int64_t>(queue.device().send(kTextureBufferAlignment, pixel_format(format)));
      const int64_t row_bytes = round_up(format.bytes(), std::max<int64_t>(alignment, 16));
      texels_ = new_buffer(queue, row_bytes, kStoragePrivate);
      texture_ = texels_.send(kNewTextureInBuffer, descriptor.id(), 0, row_bytes);
    } else {
      texture_ = queue.device().send(kNewTexture, descriptor.id());
    }
    if (!texture_) fail("Metal cannot allocate a texture of {} bytes", format.bytes());
  }

  const Object& bindable() const override { return texture_; }

 private:
  void encode_copy(const Encoder& blit, Direction direction, Id staging, int64_t bytes) const override {
    ensure(bytes == format_.bytes(), "an image is transferred whole");
    const bool upload = direction == Direction::kUpload;
    if (texels_)
      return blit->send(kCopyBuffer, upload ? staging : texels_.id(), 0, upload ? texels_.id() : staging, 0, bytes);

    const auto [width, height, depth] = format_.extent;
    const int64_t slices = format_.storage == Storage::kTextureArray ? depth : 1;
    const Triple size = {static_cast<Count>(width), static_cast<Count>(height), static_cast<Count>(depth / slices)};
    const Count plane_bytes = bytes / depth;
    const Count row_bytes = plane_bytes / size.y;
    const Count plane_stride = format_.storage == Storage::kTexture3d ? plane_bytes : 0;
    for (int64_t slice = 0; slice < slices; ++slice) {
      const Count offset = slice * plane_bytes;
      if (upload) {
        blit->send(kCopyToTexture, staging, offset, row_bytes, plane_stride, size, texture_.id(), slice, 0, {});
      } else {
        blit->send(kCopyFromTexture, texture_.id(), slice, 0, {}, size, staging, offset, row_bytes, plane_stride);
      }
    }
  }

  ImageFormat format_;
  Object texels_;  // The buffer under an image buffer.
  Object texture_;
};

}  // namespace

std::unique_ptr<Resource> allocate_buffer(Queue& queue, int64_t bytes, bool shared) {
  const AutoreleasePool pool(queue.runtime());
  if (shared) return std::make_unique<SharedBuffer>(queue, bytes);
  return std::make_unique<PrivateBuffer>(queue, bytes);
}

std::unique_ptr<Resource> allocate_texture(Queue& queue, const ImageFormat& format) {
  const AutoreleasePool pool(queue.runtime());
  return std::make_unique<Texture>(queue, format);
}

}  // namespace litefuse::metal

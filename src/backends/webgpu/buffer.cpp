#include "backends/webgpu/buffer.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

namespace litefuse::webgpu {
namespace {

constexpr size_t kWordBytes = 4;  // WebGPU copies only whole words.
constexpr size_t kPieceBytes = 16 << 20;

uint64_t whole_words(size_t bytes) { return round_up(static_cast<int64_t>(bytes), int64_t{kWordBytes}); }

Owned<WGPUBuffer> create_buffer(const Context& context, uint64_t bytes, WGPUBufferUsage usage) {
  const Calls calls(context);
  const WGPUBufferDescriptor descriptor{.usage = usage | WGPUBufferUsage_CopyDst, .size = bytes};
  Owned buffer(wgpu().DeviceCreateBuffer(context.device, &descriptor));
  calls.check(fmt::format("allocate {} bytes", bytes));
  return buffer;
}

class WebGpuBuffer final : public Buffer {
 public:
  WebGpuBuffer(Queue& queue, int64_t bytes, BufferUse use)
      : queue_(queue),
        bytes_(whole_words(bytes)),
        use_(use),
        buffer_(create_buffer(queue.context(), bytes_, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc)) {}

  WGPUBuffer handle() const { return buffer_.get(); }

  void write(std::span<const std::byte> bytes) override { write_at(0, bytes); }

  void upload(const Bytes& contents) override {
    const size_t piece = kWordBytes * contents.piece_size(kPieceBytes / kWordBytes);
    for (size_t offset = 0; offset < contents.size(); offset += piece)
      write_at(offset, contents.part(offset, std::min(piece, contents.size() - offset)).as<std::byte>());
  }

  void prepare_read() override {
    if (use_ != BufferUse::kTransfer || is_downloaded()) return;
    if (!download_) download_ = make_download(bytes_);
    if (const std::shared_ptr<Request> mapping = download_->mapping) {
      mapping->wait(!queue_.context().is_cpu);
      const Calls calls(queue_.context());
      if (mapping->succeeded) wgpu().BufferUnmap(download_->buffer.get());
      download_->mapping.reset();
    }
    queue_.download(handle(), 0, download_);
    downloaded_version_ = queue_.version();
  }

  void read(std::span<std::byte> bytes) override {
    if (use_ != BufferUse::kTransfer) return read_at(0, bytes);
    prepare_read();
    fetch(*download_, bytes);
  }

  void finish_read(std::span<std::byte> bytes) override { download_ ? fetch(*download_, bytes) : read(bytes); }

  void copy_from(Buffer& source, size_t bytes) override {
    if (&source == this || bytes == 0) return;
    if (bytes % kWordBytes != 0) return Buffer::copy_from(source, bytes);
    queue_.copy(handle_of(source), handle(), bytes);
  }

 private:
  bool is_downloaded() const { return download_ && downloaded_version_ == queue_.version(); }

  std::shared_ptr<Download> make_download(uint64_t bytes) const {
    return std::make_shared<Download>(Download{create_buffer(queue_.context(), bytes, WGPUBufferUsage_MapRead), bytes});
  }

  void fetch(const Download& download, std::span<std::byte> bytes) {
    ensure(bytes.size() <= download.bytes, "a read exceeds its buffer");
    if (!download.mapping) queue_.flush();
    if (!download.mapping) fail("WebGPU cannot read a buffer, since its copy failed");
    download.mapping->wait(!queue_.context().is_cpu);
    const Calls calls(queue_.context());
    if (!download.mapping->succeeded) fail("WebGPU cannot map a buffer: {}", download.mapping->message);
    const void* mapped = wgpu().BufferGetConstMappedRange(download.buffer.get(), 0, download.bytes);
    if (mapped == nullptr) fail("WebGPU cannot map a buffer");
    std::copy_n(static_cast<const std::byte*>(mapped), bytes.size(), bytes.data());
  }

  void read_at(size_t offset, std::span<std::byte> bytes) {
    if (bytes.empty()) return queue_.wait();
    const std::shared_ptr<Download> download = make_download(whole_words(bytes.size()));
    queue_.download(handle(), offset, download);
    fetch(*download, bytes);
  }

  void write_at(size_t offset, std::span<const std::byte> bytes) {
    const size_t whole = bytes.size() / kWordBytes * kWordBytes;
    if (whole < bytes.size()) {
      // The rest of the last word must stay as it is.
      std::array<std::byte, kWordBytes> last{};
      read_at(offset + whole, last);
      std::ranges::copy(bytes.subspan(whole), last.begin());
      queue_.write(handle(), offset + whole, last.data(), last.size());
    }
    for (size_t done = 0; done < whole; done += kPieceBytes)
      queue_.write(handle(), offset + done, bytes.data() + done, std::min(kPieceBytes, whole - done));
  }

  Queue& queue_;
  uint64_t bytes_;
  BufferUse use_;
  Owned<WGPUBuffer> buffer_;
  std::shared_ptr<Download> download_;  // Kept only for BufferUse::kTransfer.
  uint64_t downloaded_version_ = 0;
};

}  // namespace

std::unique_ptr<Buffer> allocate_buffer(Queue& queue, int64_t bytes, BufferUse use) {
  return std::make_unique<WebGpuBuffer>(queue, bytes, use);
}

WGPUBuffer handle_of(Buffer& buffer) { return dynamic_cast<WebGpuBuffer&>(buffer).handle(); }

}  // namespace litefuse::webgpu

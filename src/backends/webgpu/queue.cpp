#include "backends/webgpu/queue.h"

#include <utility>

namespace litefuse::webgpu {

void Queue::send(WGPUCommandBuffer commands) {
  const Calls calls(context_);
  wgpu().QueueSubmit(context_.queue, commands != nullptr ? 1 : 0, &commands);
  unsent_bytes_ = 0;
  is_busy_ = true;
  last_mapping_.reset();
  calls.check("submit");
}

void Queue::write(WGPUBuffer buffer, uint64_t offset, const void* data, size_t bytes) {
  constexpr uint64_t kMaxStagingBytes = 64 << 20;
  if (copies_) flush();
  if (unsent_bytes_ > kMaxStagingBytes) wait();
  const Calls calls(context_);
  wgpu().QueueWriteBuffer(context_.queue, buffer, offset, data, bytes);
  unsent_bytes_ += bytes;
  ++version_;
  calls.check("write a buffer");
}

void Queue::copy(WGPUBuffer source, WGPUBuffer destination, uint64_t bytes) {
  const Calls calls(context_);
  const Owned encoder(wgpu().DeviceCreateCommandEncoder(context_.device, nullptr));
  wgpu().CommandEncoderCopyBufferToBuffer(encoder.get(), source, 0, destination, 0, bytes);
  Owned commands(wgpu().CommandEncoderFinish(encoder.get(), nullptr));
  calls.check("copy a buffer");
  submit(std::move(commands));
}

void Queue::submit(Owned<WGPUCommandBuffer> commands) {
  if (copies_) flush();
  ++version_;
  send(commands.get());
}

void Queue::download(WGPUBuffer source, uint64_t offset, const std::shared_ptr<Download>& destination) {
  const Calls calls(context_);
  if (!copies_) copies_ = Owned(wgpu().DeviceCreateCommandEncoder(context_.device, nullptr));
  wgpu().CommandEncoderCopyBufferToBuffer(copies_.get(), source, offset, destination->buffer.get(), 0,
                                          destination->bytes);
  downloads_.push_back(destination);
  calls.check("read a buffer");
}

void Queue::flush() {
  if (!copies_) {
    if (unsent_bytes_ > 0) send(nullptr);
    return;
  }
  const Calls calls(context_);
  const std::vector<std::shared_ptr<Download>> downloads = std::exchange(downloads_, {});
  const Owned encoder = std::move(copies_);
  const Owned commands(wgpu().CommandEncoderFinish(encoder.get(), nullptr));
  calls.check("read a buffer");
  send(commands.get());
  const auto on_map = [](WGPUMapAsyncStatus status, WGPUStringView message, void* shared, void*) {
    Request::end(shared, status == WGPUMapAsyncStatus_Success, message);
  };
  for (const std::shared_ptr<Download>& download : downloads) {
    last_mapping_ = download->mapping = std::make_shared<Request>();
    wgpu().BufferMapAsync(download->buffer.get(), WGPUMapMode_Read, 0, download->bytes,
                          {nullptr, WGPUCallbackMode_AllowProcessEvents, on_map, Request::share(last_mapping_)});
  }
  calls.check("map a buffer");
}

void Queue::wait() {
  flush();
  if (!std::exchange(is_busy_, false)) return;
  if (last_mapping_) last_mapping_->wait(!context_.is_cpu);
  if (!last_mapping_ || !last_mapping_->succeeded) context_.wait();
}

}  // namespace litefuse::webgpu

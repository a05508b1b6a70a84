// Devices, and the buffers that a caller owns on them.
#include <utility>

#include "api/access.h"

namespace litefuse {
namespace {

FoundDevice chosen_by(const Options& options) {
  const Settings settings = resolve(options);
  return choose_device(settings.backend, settings.device);
}

}  // namespace

DeviceInfo describe(const FoundDevice& device) { return {device.backend, device.index, device.name, device.is_gpu}; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  for (const FoundDevice& device : all_devices()) infos.push_back(describe(device));
  return infos;
}

DeviceInfo find_device(const Options& options) { return describe(chosen_by(options)); }

DeviceContext::DeviceContext(const Options& options) : device_(std::make_shared<OpenDevice>(chosen_by(options))) {}
DeviceContext::DeviceContext(std::shared_ptr<OpenDevice> device) : device_(std::move(device)) {}
DeviceInfo DeviceContext::device() const { return describe(device_->found()); }

TensorBuffer::TensorBuffer(const DeviceContext& context, size_t bytes, BufferKind kind)
    : buffer_(std::make_shared<CallerBuffer>(ApiAccess::device(context), bytes, kind == BufferKind::kPinned)) {}

size_t TensorBuffer::size() const { return buffer_->size(); }
BufferKind TensorBuffer::kind() const { return buffer_->is_pinned() ? BufferKind::kPinned : BufferKind::kDevice; }
void TensorBuffer::write(std::span<const std::byte> data) { buffer_->write(data); }
void TensorBuffer::read(std::span<std::byte> data) const { buffer_->read(data); }
std::span<std::byte> TensorBuffer::host_memory() const { return buffer_->mirror(); }

}  // namespace litefuse

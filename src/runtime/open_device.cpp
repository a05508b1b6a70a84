#include "runtime/open_device.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/process.h"
#include "runtime/exec/host_buffer.h"

namespace litefuse {

OpenDevice::OpenDevice(FoundDevice found) : found_(std::move(found)) {
  found_.check_process();
  if (found_.open) device_ = found_.open();
}

OpenDevice::~OpenDevice() {
  if (has_lost_driver()) abandon(std::move(device_));
}

bool OpenDevice::has_lost_driver() const { return device_ && (found_.is_forked() || is_exiting()); }

std::shared_ptr<Buffer> OpenDevice::allocate(size_t bytes, BufferUse use) const {
  if (!device_) return std::make_shared<HostBuffer>();
  constexpr int64_t kWidestLoad = 16;
  const int64_t padded = round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), kWidestLoad);
  std::shared_ptr<Buffer> buffer = device_->allocate(padded, use);
  buffer->write(std::vector<std::byte>(padded));
  return buffer;
}

void OpenDevice::flush() const {
  if (device_) device_->flush();
}

void OpenDevice::wait() const {
  if (device_) device_->wait();
}

Precision precision_in_use(const Settings& settings, const Device* device) {
  if (device == nullptr) return Precision::kF32;
  const Precision wanted = settings.compile.precision;
  return wanted == Precision::kF16 && !device->target().half_arithmetic ? Precision::kF32F16 : wanted;
}

}  // namespace litefuse

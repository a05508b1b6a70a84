#include "runtime/caller_buffer.h"

#include <algorithm>
#include <utility>

#include "base/process.h"

namespace litefuse {

CallerBuffer::CallerBuffer(std::shared_ptr<OpenDevice> device, size_t bytes, bool is_pinned)
    : device_(std::move(device)), size_(bytes), is_pinned_(is_pinned) {
  constexpr uint64_t kMaxBytes = uint64_t{1} << 35U;  // No tensor has more.
  if (std::cmp_greater(bytes, kMaxBytes)) reject("a buffer of {} bytes is above the limit of 32 GiB", bytes);
  device_->found().check_process();
  slot_ = allocate_slot(*device_, bytes, is_pinned ? BufferUse::kTransfer : BufferUse::kResident);
  if (!is_pinned) return;
  const std::span<std::byte> pinned = slot_->buffer->pinned_memory();
  if (pinned.empty()) pageable_.resize(bytes);
  mirror_ = pinned.empty() ? std::span(pageable_) : pinned.first(bytes);
}

CallerBuffer::~CallerBuffer() {
  if (!device_->has_lost_driver()) return;
  abandon(std::move(slot_));
  abandon(std::move(device_));
}

void CallerBuffer::check_access(size_t bytes) const {
  device_->found().check_process();
  if (bytes > size_) reject("the array has {} bytes, but the buffer only {}", bytes, size_);
}

void CallerBuffer::write(std::span<const std::byte> bytes) {
  check_access(bytes.size());
  if (!is_pinned_) return slot_->buffer->write(bytes);
  if (bytes.data() != mirror_.data()) std::copy_n(bytes.data(), bytes.size(), mirror().data());
}

void CallerBuffer::read(std::span<std::byte> bytes) {
  check_access(bytes.size());
  if (!is_pinned_) return slot_->buffer->read(bytes);
  download();
  if (bytes.data() != mirror_.data()) std::copy_n(mirror_.data(), bytes.size(), bytes.data());
}

std::span<std::byte> CallerBuffer::mirror() {
  check_access(0);
  if (!is_pinned_) reject("only a pinned buffer has memory on the host");
  download();
  device_->wait();
  return mirror_;
}

void CallerBuffer::upload() {
  if (is_pinned_ && !is_mirror_stale_) slot_->buffer->write(mirror_);
}

void CallerBuffer::download() {
  if (is_mirror_stale_) slot_->buffer->read(mirror_);
  is_mirror_stale_ = false;
}

}  // namespace litefuse

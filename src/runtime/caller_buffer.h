#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/control_flow/value.h"
#include "runtime/open_device.h"

namespace litefuse {

// What a public TensorBuffer holds: device memory, and for a pinned one its mirror on the host. The mirror is the
// truth, except from when a run is queued to write the buffer until `download`.
class CallerBuffer {
 public:
  CallerBuffer(std::shared_ptr<OpenDevice> device, size_t bytes, bool is_pinned);
  CallerBuffer(const CallerBuffer&) = delete;
  CallerBuffer& operator=(const CallerBuffer&) = delete;
  ~CallerBuffer();

  const std::shared_ptr<OpenDevice>& device() const { return device_; }
  const std::shared_ptr<Slot>& slot() const { return slot_; }
  size_t size() const { return size_; }
  bool is_pinned() const { return is_pinned_; }

  // The first bytes.
  void write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);
  // Waits until no queued work uses it.
  std::span<std::byte> mirror();

  // Around a run. They do nothing without a mirror.
  void upload();
  void note_written() { is_mirror_stale_ = is_pinned_; }
  void download();

 private:
  void check_access(size_t bytes) const;

  std::shared_ptr<OpenDevice> device_;
  size_t size_;
  bool is_pinned_;
  std::shared_ptr<Slot> slot_;
  std::vector<std::byte> pageable_;  // The mirror, where the driver gives no pinned memory.
  std::span<std::byte> mirror_;
  bool is_mirror_stale_ = false;
};

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "device/copy_threads.h"
#include "device/device.h"

// The bookkeeping of asynchronous copies through pinned memory, which is the same for every driver.
namespace litefuse {

// Tracks what a driver's in-order queue may still be doing.
class Queue {
 public:
  virtual ~Queue() = default;

  void note_copy() { busy_ = true; }
  void note_submission() {
    busy_ = true;
    ++submissions_;
  }

  void wait() {
    if (!busy_) return;
    drain();
    busy_ = false;
    ++drains_;
  }

  bool busy() const { return busy_; }
  uint64_t submissions() const { return submissions_; }
  uint64_t drains() const { return drains_; }

 private:
  virtual void drain() = 0;

  bool busy_ = false;
  uint64_t submissions_ = 0;
  uint64_t drains_ = 0;
};

// With staging memory, a write returns while the device still fetches it, and a read can be queued ahead.
// Without, both wait for their copy.
class StagedBuffer : public Buffer {
 public:
  void write(std::span<const std::byte> bytes) final;
  void upload(const Bytes& contents) final;
  void read(std::span<std::byte> bytes) final;
  void prepare_read() final;
  std::shared_ptr<std::byte> take(size_t bytes) final;
  std::span<std::byte> pinned_memory() final { return staging_; }

 protected:
  explicit StagedBuffer(Queue& queue) : queue_(queue) {}
  // `staging` is as large as the buffer.
  void stage_through(std::span<std::byte> staging) { staging_ = staging; }
  // Queues the copy of all contents to `landing`, unless they are there.
  void download();
  std::span<std::byte> landing() const { return loan_ ? std::span(loan_.get(), staging_.size()) : staging_; }

 private:
  virtual void queue_upload(size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void queue_download(size_t offset, std::span<std::byte> bytes) = 0;
  // For pinned memory and offset 0. Nothing is gained by starting these at once, so the driver may join them to a
  // launch.
  virtual void defer_upload(std::span<const std::byte> bytes) { queue_upload(0, bytes); }
  virtual void defer_download(std::span<std::byte> bytes) { queue_download(0, bytes); }
  // Pinned memory as large as the buffer, which nobody else holds and which may outlive the device; or null.
  virtual std::shared_ptr<std::byte> free_block() { return nullptr; }
  bool is_downloaded() const { return downloaded_at_ == queue_.submissions(); }
  bool is_often_taken() const;
  void read_in_pieces(std::span<std::byte> bytes);

  Queue& queue_;
  std::span<std::byte> staging_;
  HostCopier copier_;
  std::shared_ptr<std::byte> loan_;  // Takes the place of the staging memory for the last download.
  uint64_t takes_ = 0;
  std::optional<uint64_t> in_use_at_;      // Queue::drains() when a copy last took the staging memory.
  std::optional<uint64_t> downloaded_at_;  // Queue::submissions() when the contents were last sent there.
};

}  // namespace litefuse

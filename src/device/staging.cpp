#include "device/staging.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "device/upload.h"

namespace litefuse {
namespace {

// Calls `work` with the offset and size of each piece. One core copies far more slowly than the bus does, so several
// share a block that is worth starting them.
template <typename Work>
void for_each_piece(size_t size, const Work& work) {
  constexpr size_t kSmallestPiece = size_t{256} << 10U;  // A piece must be large enough to be worth its driver call.
  constexpr size_t kSmallestSharedBlock = size_t{4} << 20U;
  const size_t piece = std::max(kSmallestPiece, size / 2048 * 256 + 256);
  const size_t count = (size + piece - 1) / piece;
  const auto take = [&](size_t i) { work(i * piece, std::min(piece, size - i * piece)); };
  if (size >= kSmallestSharedBlock) {
    const Uninterruptible whole;
    return parallel_for(count, take);
  }
  for (size_t i = 0; i < count; ++i) take(i);
}

}  // namespace

void StagedBuffer::write(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (staging_.empty()) {
    queue_.note_copy();
    queue_upload(0, bytes);
    queue_.wait();
    return;
  }
  ensure(bytes.size() <= staging_.size(), "a write exceeds its buffer");
  if (in_use_at_ == queue_.drains()) queue_.wait();
  queue_.note_copy();
  in_use_at_ = queue_.drains();
  downloaded_at_.reset();
  if (bytes.data() == staging_.data()) return queue_upload(0, bytes);
  // The device fetches one piece while the host copies the next.
  std::mutex uploading;
  for_each_piece(bytes.size(), [&](size_t offset, size_t size) {
    std::memcpy(&staging_[offset], &bytes[offset], size);
    const std::scoped_lock lock(uploading);
    queue_upload(offset, staging_.subspan(offset, size));
  });
}

void StagedBuffer::upload(const Bytes& contents) {
  downloaded_at_.reset();
  upload_in_pieces(contents, [&](size_t offset, std::span<const std::byte> bytes) {
    queue_.note_copy();
    queue_upload(offset, bytes);
    queue_.wait();
  });
}

void StagedBuffer::prepare_read() {
  if (staging_.empty() || downloaded_at_ == queue_.submissions()) return;
  queue_.note_copy();
  in_use_at_ = queue_.drains();
  queue_download(staging_);
  downloaded_at_ = queue_.submissions();
}

void StagedBuffer::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (staging_.empty()) {
    queue_.note_copy();
    queue_download(bytes);
    queue_.wait();
    return;
  }
  ensure(bytes.size() <= staging_.size(), "a read exceeds its buffer");
  prepare_read();
  queue_.wait();
  if (bytes.data() == staging_.data()) return;
  for_each_piece(bytes.size(),
                 [&](size_t offset, size_t size) { std::memcpy(&bytes[offset], &staging_[offset], size); });
}

}  // namespace litefuse

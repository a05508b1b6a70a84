#include "device/staging.h"

#include <algorithm>

#include "base/error.h"
#include "device/upload.h"

namespace litefuse {
namespace {

// The bus moves one piece while the host copies another. A piece must be worth its call to the driver.
size_t piece_size(size_t bytes) { return std::max(size_t{512} << 10U, bytes / 8192 * 1024 + 1024); }

// An output of this size is downloaded only when it is read, in pieces.
constexpr size_t kMinPiecewiseRead = size_t{2} << 20U;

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
  const size_t piece = piece_size(bytes.size());
  for (size_t offset = 0; offset < bytes.size(); offset += piece) {
    const size_t size = std::min(piece, bytes.size() - offset);
    copier_.copy(&staging_[offset], bytes.subspan(offset, size), CopyFor::kDevice);
    queue_upload(offset, staging_.subspan(offset, size));
  }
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
  if (staging_.size() < kMinPiecewiseRead) download();
}

void StagedBuffer::download() {
  if (staging_.empty() || downloaded_at_ == queue_.submissions()) return;
  queue_.note_copy();
  in_use_at_ = queue_.drains();
  queue_download(0, staging_);
  downloaded_at_ = queue_.submissions();
}

void StagedBuffer::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (staging_.empty()) {
    queue_.note_copy();
    queue_download(0, bytes);
    queue_.wait();
    return;
  }
  ensure(bytes.size() <= staging_.size(), "a read exceeds its buffer");
  const bool is_staging = bytes.data() == staging_.data();
  if (!is_staging && bytes.size() >= kMinPiecewiseRead && downloaded_at_ != queue_.submissions())
    return read_in_pieces(bytes);
  download();
  queue_.wait();
  if (!is_staging) copier_.copy(bytes.data(), staging_.first(bytes.size()), CopyFor::kHost);
}

void StagedBuffer::read_in_pieces(std::span<std::byte> bytes) {
  const size_t piece = piece_size(bytes.size());
  const auto piece_at = [&](size_t offset) { return staging_.subspan(offset, std::min(piece, bytes.size() - offset)); };
  const auto queue_piece = [&](size_t offset) {
    queue_.note_copy();
    queue_download(offset, piece_at(offset));
  };
  queue_piece(0);
  for (size_t offset = 0; offset < bytes.size(); offset += piece) {
    queue_.wait();
    if (offset + piece < bytes.size()) queue_piece(offset + piece);
    copier_.copy(&bytes[offset], piece_at(offset), CopyFor::kHost);
  }
}

}  // namespace litefuse

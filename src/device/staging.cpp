#include "device/staging.h"

#include <algorithm>

#include "base/error.h"
#include "device/upload.h"

namespace litefuse {
namespace {

// The bus moves one piece while the host copies another. A piece must be worth its call to the driver.
size_t piece_size(size_t bytes) { return std::max(size_t{512} << 10U, bytes / 8192 * 1024 + 1024); }

constexpr size_t kMaxWholeWrite = size_t{1} << 20U;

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
  if (bytes.data() == staging_.data()) return defer_upload(bytes);
  if (bytes.size() <= kMaxWholeWrite) {
    copier_.copy(staging_.data(), bytes, CopyFor::kDevice);
    return defer_upload(staging_.first(bytes.size()));
  }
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
  if (staging_.size() < kMinPiecewiseRead || (is_often_taken() && (loan_ || free_block()))) download();
}

// Pinning a block takes a millisecond or two, which a program that runs once should not pay.
bool StagedBuffer::is_often_taken() const { return takes_ >= 4; }

std::shared_ptr<std::byte> StagedBuffer::take(size_t bytes) {
  // A far smaller tensor would hold on to the whole block.
  if (staging_.empty() || bytes < staging_.size() / 2) return nullptr;
  ensure(bytes <= staging_.size(), "a read exceeds its buffer");
  ++takes_;
  prepare_read();
  if (!loan_ || !is_downloaded()) return nullptr;
  queue_.wait();
  downloaded_at_.reset();
  return std::move(loan_);
}

void StagedBuffer::download() {
  if (staging_.empty() || is_downloaded()) return;
  loan_ = nullptr;
  if (is_often_taken()) loan_ = free_block();
  queue_.note_copy();
  in_use_at_ = queue_.drains();
  defer_download(landing());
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
  if (!is_staging && bytes.size() >= kMinPiecewiseRead && !is_downloaded()) return read_in_pieces(bytes);
  download();
  queue_.wait();
  if (bytes.data() != landing().data()) copier_.copy(bytes.data(), landing().first(bytes.size()), CopyFor::kHost);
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

#pragma once

#include <optional>
#include <string>

#include "backends/cuda/loans.h"
#include "backends/cuda/stream.h"
#include "device/device.h"

namespace litefuse::cuda {

class Memory final : public StagedBuffer {
 public:
  // `lends` if kernels can reach pinned pages of the process at their own addresses.
  Memory(Stream& stream, size_t bytes, BufferUse use, bool lends);
  ~Memory() override { stream_.settle(); }

  Address address() const { return memory_.get(); }
  void begin_read() override;
  void finish_read(std::span<std::byte> bytes) override;
  void copy_from(Buffer& source, size_t bytes) override;

 private:
  void queue_upload(size_t offset, std::span<const std::byte> bytes) override;
  void queue_download(size_t offset, std::span<std::byte> bytes) override;
  void defer_upload(std::span<const std::byte> bytes) override;
  void defer_download(std::span<std::byte> bytes) override;
  std::shared_ptr<std::byte> free_block() override { return loans_ ? loans_->free_block() : nullptr; }

  Stream& stream_;
  Owned<Address, &Driver::memory_free> memory_;
  Owned<void*, &Driver::pinned_free> pinned_;
  std::optional<Loans> loans_;
  Event downloaded_{stream_.context()};  // Marks the end of the copy of `begin_read`.
};

class Module final : public LoadedKernel {
 public:
  Module(Stream& stream, const KernelSource& source, const std::string& binary);
  ~Module() override { stream_.settle(); }

  // Lacks the arguments.
  KernelNodeParams node_params(int64_t groups) const;
  const std::vector<ir::TensorMap>& tensor_maps() const { return tensor_maps_; }

 private:
  Stream& stream_;
  Owned<ModuleHandle, &Driver::module_unload> module_;
  FunctionHandle function_ = nullptr;
  unsigned threads_;
  unsigned shared_bytes_;
  std::vector<ir::TensorMap> tensor_maps_;
};

}  // namespace litefuse::cuda

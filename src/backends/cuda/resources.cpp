#include "backends/cuda/resources.h"

#include <algorithm>

#include "base/error.h"

namespace litefuse::cuda {

Memory::Memory(Stream& stream, size_t bytes, BufferUse use, bool lends)
    : StagedBuffer(stream), stream_(stream), memory_(stream.context()), pinned_(stream.context()) {
  const CurrentContext current(stream.context());
  const Driver& driver = stream.driver();
  if (const Result result = driver.memory_allocate(memory_.receive(), bytes); result != kSuccess) {
    driver.raise(result, fmt::format("allocate {} bytes", bytes));
  }
  // Where pinned memory runs out, copies are only slower.
  if (use == BufferUse::kTransfer && driver.pinned_allocate(pinned_.receive(), bytes) == kSuccess) {
    stage_through({static_cast<std::byte*>(pinned_.get()), bytes});
    if (lends) loans_.emplace(stream, bytes);
  }
}

void Memory::begin_read() {
  if (pinned_memory().empty()) return;
  download();
  const CurrentContext current(stream_.context());
  const Driver& driver = stream_.driver();
  if (downloaded_.get() == nullptr)
    driver.check(driver.event_create(downloaded_.receive(), kEventBlockingSync | kEventNoTiming), "create an event");
  driver.check(driver.event_record(downloaded_.get(), stream_.flushed()), "record an event");
}

void Memory::finish_read(std::span<std::byte> bytes) {
  if (downloaded_.get() == nullptr) return read(bytes);
  ensure(bytes.size() <= pinned_memory().size(), "a read exceeds its buffer");
  stream_.wait_for(downloaded_.get());
  std::copy_n(landing().data(), bytes.size(), bytes.data());
}

void Memory::copy_from(Buffer& source, size_t bytes) {
  stream_.copy(address(), dynamic_cast<Memory&>(source).address(), bytes);
}

void Memory::queue_upload(size_t offset, std::span<const std::byte> bytes) {
  stream_.upload({address() + offset, reinterpret_cast<Address>(bytes.data()), bytes.size()});
}

void Memory::queue_download(size_t offset, std::span<std::byte> bytes) {
  stream_.download({reinterpret_cast<Address>(bytes.data()), address() + offset, bytes.size()});
}

void Memory::defer_upload(std::span<const std::byte> bytes) {
  stream_.defer_upload({address(), reinterpret_cast<Address>(bytes.data()), bytes.size()});
}

void Memory::defer_download(std::span<std::byte> bytes) {
  stream_.defer_download({reinterpret_cast<Address>(bytes.data()), address(), bytes.size()});
}

Module::Module(Stream& stream, const KernelSource& source, const std::string& binary)
    : stream_(stream),
      module_(stream.context()),
      threads_(static_cast<unsigned>(source.threads)),
      shared_bytes_(static_cast<unsigned>(source.shared_bytes)),
      tensor_maps_(source.tensor_maps) {
  const CurrentContext current(stream.context());
  const Driver& driver = stream.driver();
  const auto check = [&](Result result, const char* action) {
    if (result != kSuccess) driver.raise(result, fmt::format("{} kernel {}", action, source.name));
  };
  check(driver.module_load(module_.receive(), binary.c_str()), "load");
  check(driver.module_function(&function_, module_.get(), source.name.c_str()), "find");
  if (source.shared_bytes > int64_t{48} * 1024) {
    check(driver.function_set(function_, kFunctionMaxDynamicShared, static_cast<int>(source.shared_bytes)),
          "reserve the shared memory of");
  }
  // Kernels that split a multiprocessor's memory differently cannot be on it at once. It is a hint, so it may fail.
  driver.function_set(function_, kFunctionSharedCarveOut, kCarveOutMaxShared);
}

KernelNodeParams Module::node_params(int64_t groups) const {
  if (groups < 1 || groups > INT32_MAX) fail("CUDA cannot launch {} groups", groups);
  return {function_, {static_cast<unsigned>(groups), 1, 1}, {threads_, 1, 1}, shared_bytes_};
}

}  // namespace litefuse::cuda
